"""Finds what a call can read in classes, Python modules, configs and the environment.

These hold too much to walk through, so only entries count whose names the code mentions. A method
among them mentions further names. The search is repeated only when a call finds no compiled code.
"""

from __future__ import annotations

import dis
import functools
import os
import sys
from collections.abc import Iterator, Mapping
from importlib.util import resolve_name
from types import CodeType, FunctionType, ModuleType
from typing import Any

import returnn.frontend as rf
from returnn.config import Config

from .holders import ClassVariable, Variable, codes_in, is_from_library, is_record
from .walk import Part, Same, Walk

_CONSTRUCTORS = {"__new__", "__init__", "__post_init__"}
# Python calls the other special methods without their names appearing in the code.
_IDLE_METHODS = {
    *("__repr__", "__str__", "__eq__", "__hash__", "__del__", "__init_subclass__"),
    *("__getstate__", "__setstate__", "__setattr__", "__delattr__"),
}


class Namespaces:
    """Searches from the objects of `walk`, and continues it with what it finds."""

    def __init__(self, walk: Walk, config: Config | None) -> None:
        self.config = config
        self._variables: dict[tuple[int, str], Variable] = {}
        # The classes and modules, and the mappings of other owners.
        self._owners: dict[int, Any] = {}
        self._foreign: set[int] = set()
        #: Those that the user's code mentions.
        self.names: set[str] = set()
        # RETURNN's code may call a method, or read an attribute, of the user's subclass.
        self._library_names: set[str] = set()
        self._built: set[type] = set()
        self._awaits_import = False
        seen = 0
        while seen < len(walk.objects):
            values, seen = walk.objects[seen:], len(walk.objects)
            for value in values:
                self._note(value)
            for variable in list(self._new_variables()):
                walk.visit_variable(variable)
        self._mappings = [*map(_entries, self._owners.values())]
        self._mappings += [sys.modules] * self._awaits_import
        self._sizes = list(map(len, self._mappings))
        self.part = Part((Same(v.owner), v.name) for v in self._variables.values())

    def is_current(self, config: Config | None) -> bool:
        """Whether no entry has come or gone."""
        return config is self.config and list(map(len, self._mappings)) == self._sizes

    def visit(self, walk: Walk) -> None:
        for variable in self._variables.values():
            walk.visit_variable(variable)

    def _note(self, value: object) -> None:
        if isinstance(value, FunctionType):
            if not is_from_library(value.__globals__.get("__name__")):
                self._note_function(value)
        elif isinstance(value, ModuleType):
            if not is_from_library(vars(value).get("__name__")):
                self._add(value)
        elif isinstance(value, Config):
            self._add(value.typed_dict, value.dict)
        else:
            classes = (value if isinstance(value, type) else type(value)).__mro__
            if isinstance(value, rf.Module):
                self._built.update(classes)
            for kind in classes:
                if not is_from_library(kind.__module__):
                    self._add(kind)
                elif is_record(kind) and isinstance(value, rf.Module):
                    self._library_names |= _names_in_methods(kind)

    def _note_function(self, function: FunctionType) -> None:
        names = _names_in(function.__code__)
        self.names |= names
        if "get_global_config" in names and self.config is not None:
            self._note(self.config)
        if names & {"environ", "getenv"}:
            self._add(os.environ)
        for name in _imports(function.__code__):
            package = function.__globals__.get("__package__")
            name = resolve_name(name, package) if package else name
            if not is_from_library(name):
                self._awaits_import |= name not in sys.modules
                self._note(sys.modules.get(name))
                self._note(sys.modules.get(name.partition(".")[0]))

    def _add(self, *owners: object) -> None:
        for owner in owners:
            is_new = id(owner) not in self._owners
            if is_new and isinstance(owner, type | ModuleType) and _is_foreign(owner):
                self._foreign.add(id(owner))
            self._owners[id(owner)] = owner

    def _new_variables(self) -> Iterator[Variable]:
        for owner in self._owners.values():
            entries = _entries(owner)
            for name, value in list(entries.items()):
                if (id(owner), name) not in self._variables and self._counts(owner, name, value):
                    is_class = isinstance(owner, type)
                    variable = ClassVariable(owner, name) if is_class else Variable(entries, name)
                    variable.is_global = True
                    self._variables[id(owner), name] = variable
                    yield variable

    def _counts(self, owner: object, name: str, value: object) -> bool:
        if not isinstance(owner, type | ModuleType):
            return name in self.names
        if id(owner) in self._foreign:
            return name in self.names and not name.startswith("__") and not _is_code(value)
        if name.startswith("__") and name.endswith("__"):
            if name in _CONSTRUCTORS and owner in self._built:
                return False
            return isinstance(value, FunctionType) and name not in _IDLE_METHODS
        if isinstance(owner, type):
            return name in self.names or name in self._library_names or "getattr" in self.names
        is_data = not _is_code(value) and not isinstance(value, ModuleType)
        return name in self.names or (is_data and "getattr" in self.names)


def _entries(owner: Any) -> Mapping[str, Any]:
    return vars(owner) if isinstance(owner, type | ModuleType) else owner


def _is_code(value: object) -> bool:
    return isinstance(value, FunctionType | type | staticmethod | classmethod | property)


def _is_foreign(owner: type | ModuleType) -> bool:
    """Following the code of an installed package would make each call walk through most of it."""
    if isinstance(owner, type) and issubclass(owner, rf.Module):
        return False
    module = sys.modules.get(owner.__module__) if isinstance(owner, type) else owner
    entries = vars(module) if isinstance(module, ModuleType) else {}
    is_installed = "-packages" + os.sep in str(entries.get("__file__"))
    return is_installed and not any(value is rf for value in entries.values())


@functools.lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> frozenset[str]:
    """With the strings, which may be arguments of `getattr` or keys of a config."""
    names = (name for part in codes_in(code) for name in (*part.co_names, *part.co_consts))
    return frozenset(name for name in names if isinstance(name, str))


@functools.lru_cache(maxsize=256)
def _names_in_methods(kind: type) -> frozenset[str]:
    methods = {name: f for name, f in vars(kind).items() if isinstance(f, FunctionType)}
    return frozenset(methods).union(*(_names_in(f.__code__) for f in methods.values()))


@functools.lru_cache(maxsize=1024)
def _imports(code: CodeType) -> tuple[str, ...]:
    """The modules that `import` statements name. Relative names start with dots."""
    names = []
    for part in codes_in(code):
        ops = [op for op in dis.get_instructions(part) if op.opname != "EXTENDED_ARG"]
        for level, op in zip(ops, ops[2:], strict=False):
            if op.opname == "IMPORT_NAME":
                names.append("." * level.argval + op.argval)
    return tuple(names)
