"""The places in Python objects that a function can read and write."""

from __future__ import annotations

import dis
import functools
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any

#: What a variable holds before its first assignment.
UNSET = object()
COLLECTIONS = (list, set, deque)

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "returnn", "rf_mlir", "torch", "tree"}
_OPEN_MODULES = ("argparse", "collections", "returnn.frontend", "returnn.tensor", "torch.nn")


@dataclass(slots=True)
class Variable:
    """An attribute, such as the contents of a closure's cell, or an entry of a module's globals."""

    owner: Any
    name: str
    is_global: bool = False

    def get(self) -> object:
        if self.is_global:
            return self.owner.get(self.name, UNSET)
        try:
            return getattr(self.owner, self.name)
        except (AttributeError, ValueError):
            return UNSET

    def set(self, value: object) -> None:
        if self.is_global and value is UNSET:
            del self.owner[self.name]
        elif self.is_global:
            self.owner[self.name] = value
        elif value is UNSET:
            object.__delattr__(self.owner, self.name)
        else:
            object.__setattr__(self.owner, self.name, value)


class ClassVariable(Variable):
    """An entry that a class has itself, as it is before a descriptor makes a method of it."""

    def get(self) -> object:
        return vars(self.owner).get(self.name, UNSET)

    def set(self, value: object) -> None:
        if value is UNSET:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, value)


Holder = dict[Any, Any] | list[Any] | set[Any] | deque[Any] | Variable


def contents(holder: Holder) -> list[Any]:
    """For a dict, its keys and values in turn."""
    if isinstance(holder, Variable):
        return [holder.get()]
    if isinstance(holder, dict):
        return [part for item in holder.items() for part in item]
    return list(holder)


def fill(holder: Holder, values: list[Any]) -> None:
    """The reverse of `contents`."""
    if isinstance(holder, Variable):
        holder.set(values[0])
        return
    holder.clear()
    if isinstance(holder, dict):
        holder.update(zip(values[::2], values[1::2], strict=True))
    elif isinstance(holder, set):
        holder.update(values)
    else:
        holder.extend(values)


def is_from_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def is_record(kind: type) -> bool:
    """Whether the attributes of such objects may hold tensors or settings of a program."""
    if issubclass(kind, type | ModuleType):
        return False
    module = str(kind.__module__)
    return (
        kind is SimpleNamespace or module.startswith(_OPEN_MODULES) or not is_from_library(module)
    )


def attributes(record: object) -> list[Holder]:
    holders: list[Holder] = [Variable(record, name) for name in _slots(type(record).__mro__)]
    return [*holders, vars(record)] if hasattr(record, "__dict__") else holders


@functools.lru_cache(maxsize=256)
def _slots(classes: tuple[type, ...]) -> list[str]:
    members = (item for kind in classes if "__slots__" in vars(kind) for item in vars(kind).items())
    return [name for name, member in members if isinstance(member, MemberDescriptorType)]


def variables(function: FunctionType) -> Iterator[Variable]:
    """The closure of a function, and the globals that it names if it is the user's."""
    for cell in function.__closure__ or ():
        yield Variable(cell, "cell_contents")
    scope = function.__globals__
    if not is_from_library(scope.get("__name__")):
        for name in _global_names(function.__code__):
            yield Variable(scope, name, True)


@functools.lru_cache(maxsize=1024)
def _global_names(code: CodeType) -> tuple[str, ...]:
    ops = (op for part in codes_in(code) for op in dis.get_instructions(part))
    return tuple(dict.fromkeys(op.argval for op in ops if op.opname.endswith("_GLOBAL")))


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """The code of a function and of those that it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)
