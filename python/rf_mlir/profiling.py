"""Where the time of compiled functions goes."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._core import Profile


@contextmanager
def profile(
    *, trace: str | os.PathLike[str] | None = None, quiet: bool = False
) -> Iterator[Profile]:
    """Times the kernels that any thread runs within the block.

    At its end, the table goes to the standard error stream unless `quiet`, and a trace for Perfetto
    to the file `trace`.
    """
    from . import _core

    result = _core.Profile()
    _core.start_profile(result)
    try:
        yield result
    finally:
        _core.stop_profile(result)
    if not quiet:
        sys.stderr.write(str(result))
    if trace is not None:
        result.write_trace(trace)
