"""Places in the user's code, which is all code outside this package and the libraries it uses."""

import inspect
import itertools
import traceback
from collections.abc import Callable
from types import FrameType
from typing import NamedTuple

from .module_paths import module_path


class Location(NamedTuple):
    file: str
    line: int
    column: int
    #: The path of the module whose method runs there, if any.
    module: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_users(frame: FrameType) -> bool:
    return package_of(frame) not in ("returnn", "rf_mlir", "contextlib", "tree", "torch", "numpy")


def call_from(location: Location, function: Callable[[], None]) -> None:
    """Lets `location` stand for the caller, which is a command and no code of the user's."""
    function()


def current_location() -> Location:
    """Where the user's innermost frame is now."""
    frame = inspect.currentframe()
    assert frame
    module = module_path(frame)
    while frame.f_back and not _is_users(frame):
        if frame.f_code is call_from.__code__:
            return frame.f_locals["location"]
        frame = frame.f_back
    positions = itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None)
    _, _, offset, _ = next(positions)
    return Location(frame.f_code.co_filename, frame.f_lineno, (offset or 0) + 1, module)


def origin_of(error: BaseException) -> tuple[Location, list[FrameType]]:
    """The user's innermost line that an exception came through, and the frames that it called."""
    location, called = current_location(), list[FrameType]()
    for frame, line in traceback.walk_tb(error.__traceback__):
        if _is_users(frame):
            location, called = Location(frame.f_code.co_filename, line, 1), []
        else:
            called.append(frame)
    return location, called
