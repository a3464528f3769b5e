"""What rf-export reports."""

from collections.abc import Sequence

_MAX_LISTED = 10


class ExportError(Exception):
    """The arguments, the config or the checkpoint are wrong. The message says it all."""


def listed(items: Sequence[str]) -> str:
    """A wrong checkpoint may differ in hundreds of parameters."""
    rest = len(items) - _MAX_LISTED
    return ", ".join(items[:_MAX_LISTED]) + (f" and {rest} more" if rest > 0 else "")
