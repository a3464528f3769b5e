"""Finds the module whose method is running, and its path as in the names of parameters."""

from collections.abc import Callable, Iterable
from types import FrameType
from typing import TypeVar

from returnn.frontend import Module

R = TypeVar("R")

# By the id of each module of the running trace, but for the roots, whose path is empty.
_paths: dict[int, str] = {}


def call_with_paths(objects: Iterable[object], function: Callable[[], R]) -> R:
    """Each module among `objects` is a root, unless it is a part of another one."""
    trees = [list(item.named_modules()) for item in objects if isinstance(item, Module)]
    paths: dict[int, str] = {}
    for tree in sorted(trees, key=len, reverse=True):
        for path, module in tree:
            paths.setdefault(id(module), path)
    _paths.update((key, path) for key, path in paths.items() if path)
    try:
        return function()
    finally:
        _paths.clear()


def module_path(frame: FrameType | None) -> str:
    """The path of the innermost module with a method in `frame` or its callers, or else nothing."""
    while _paths and frame and (code := frame.f_code) is not call_with_paths.__code__:
        is_method = code.co_argcount > 0 and code.co_varnames[0] == "self"
        if is_method and (path := _paths.get(id(frame.f_locals.get("self")))):
            return path
        frame = frame.f_back
    return ""
