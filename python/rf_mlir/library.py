"""Libraries from `rf-translate --emit=shared`, which need neither RETURNN nor PyTorch."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._core import Function


class Library(dict[str, "Function"]):
    """From the name of each entry point to its function."""

    def __call__(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Calls `main`, or the only entry point."""
        if "main" not in self and len(self) > 1:
            raise TypeError(f"choose one of the entry points {list(self)}, as in library[name]")
        return next(iter(self.values()))(inputs)


def load(
    path: str | os.PathLike[str],
    *,
    weights: str | os.PathLike[str] | None = None,
    threads: int | None = None,
) -> Library:
    """Opens a compiled library. Its entry points are functions like those of `compile`.

    Without `weights`, those of "m.so" or "libm.so" are in "m.safetensors" beside it.
    """
    from ._core import load_library
    from .options import check_threads

    check_threads(threads)
    library = Path(path)
    if weights is None:
        stem = re.sub(r"(\.so(\.\d+)+|\.[^.]*)$", "", library.name)
        paths = [
            library.parent / f"{name}.safetensors" for name in (stem, stem.removeprefix("lib"))
        ]
        weights = next(filter(Path.exists, paths), paths[0])
    return Library(load_library(library, Path(weights), threads or 0))
