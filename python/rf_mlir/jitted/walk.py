"""Takes apart all that a call can reach: its tensors, its dims, and a key for the rest.

Two walks with equal keys list corresponding objects in the same order, so a compiled variant
refers to them by position. This runs in every call, hence the reads of RETURNN's private slots.
"""

from __future__ import annotations

import array
import enum
import functools
import weakref
from collections.abc import Callable, Hashable, Iterable
from itertools import chain
from types import BuiltinMethodType, FunctionType, MappingProxyType, MethodType
from typing import Any, ClassVar

import numpy as np
import returnn.frontend as rf
import torch
from returnn.tensor import Dim, Tensor

from .. import _core
from .._core import Rule
from .holders import (
    COLLECTIONS,
    Holder,
    Variable,
    attributes,
    is_from_library,
    is_record,
    variables,
)

_MAX_TYPES = 256
_MAX_MODULES = 64
_METHOD_WRAPPERS = (staticmethod, classmethod, property, functools.cached_property)


class Same:
    """Stands in a key for one object, and keeps it alive."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)

    def __repr__(self) -> str:
        return repr(self.value)


class Part:
    """A long part of a key, hashed once."""

    def __init__(self, tokens: Iterable[Hashable]) -> None:
        self.tokens = tuple(tokens)
        self._hash = hash(self.tokens)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Part) and other.tokens == self.tokens

    def __hash__(self) -> int:
        return self._hash


class Wrapper:
    """An object that a walk sees through, to the function that it wraps."""

    function: Callable[..., Any]


class Rules(dict[type, object]):
    """For each type, the value of a `Rule` of the binding, or a method of the walk."""

    def __init__(self, walk: type[Walk], for_dims: Rule | str, for_tensors: Rule | str) -> None:
        self._walk = walk
        self._choices: list[tuple[Any, Rule | str]] = [
            ((type(None), int, str, bytes, enum.Enum), Rule.PLAIN),
            (float, Rule.FLOAT),
            (Dim, for_dims),
            (rf.Parameter, "visit_parameter"),
            (Tensor, for_tensors),
            (rf.Module, "visit_module"),
            (dict, Rule.DICT),
            ((tuple, frozenset), Rule.TUPLE),
            (COLLECTIONS, "visit_collection"),
            (FunctionType, "visit_function"),
            (MethodType, "visit_method"),
            (functools.partial, "visit_partial"),
            (Wrapper, "visit_wrapper"),
            (BuiltinMethodType, "visit_builtin"),
            (_METHOD_WRAPPERS, "visit_descriptor"),
            (functools._lru_cache_wrapper, "visit_descriptor"),
            (MappingProxyType, "visit_view"),
            ((np.ndarray, torch.Tensor, bytearray, array.array), "visit_array"),
        ]

    def __missing__(self, kind: type) -> object:
        has_attributes = kind.__dictoffset__ != 0 or hasattr(kind, "__slots__")
        other = "visit_record" if is_record(kind) and has_attributes else "visit_value"
        rule = next((rule for bases, rule in self._choices if issubclass(kind, bases)), other)
        is_extended = kind.__dictoffset__ != 0 and not is_from_library(kind.__module__)
        if is_extended and rule in (Rule.DICT, "visit_collection"):
            rule = "visit_extended"
        if len(self) >= _MAX_TYPES:  # A program may make classes without end.
            self.clear()
        self[kind] = rule.value if isinstance(rule, Rule) else getattr(self._walk, rule)
        return self[kind]


class Walk:
    rules: ClassVar[Rules]

    def __init__(self, modules: Modules) -> None:
        self.modules = modules
        self.key: list[Any] = []
        #: What a result may refer to, and what the function may change.
        self.objects: list[Any] = []
        self.holders: list[Holder] = []
        #: Without the parameters.
        self.tensors: list[Tensor] = []
        #: The raw arrays. The key has only their types.
        self.arrays: list[Any] = []
        #: With repetitions.
        self.dims: list[Dim] = []
        #: By id, the static dims of parameters and modules. The key keeps them alive.
        self.fixed: dict[int, Dim] = {}
        #: The ids of dims that are global variables.
        self.global_dims: set[int] = set()
        #: By id, the position of each of `objects`.
        self.positions: dict[int, int] = {}

    def visit(self, values: Iterable[Any]) -> None:
        _core.visit(self, values)

    def writable(self) -> list[Holder]:
        """The holders, and the marks of the tensors."""
        marks = ("sparse_dim", "_feature_dim_axis")
        return self.holders + [Variable(tensor, name) for tensor in self.tensors for name in marks]

    def visit_parameter(self, parameter: rf.Parameter) -> None:
        # No reference, so that a model can die. A variant ends with the parameters that it reads.
        self.key.append((rf.Parameter, id(parameter), parameter.dtype))
        self.fix(parameter.dims)

    def fix(self, dims: Iterable[Dim]) -> None:
        for dim in dims:
            self.key.append(Same(dim))
            if dim.is_static():
                base = dim.get_same_base()
                self.fixed |= {id(dim): dim, id(base): base}

    def visit_collection(self, values: Any) -> None:
        self.key.append((type(values), len(values)))
        self.holders.append(values)
        self.visit(values)

    def visit_extended(self, container: Any) -> None:
        """The user's subclass of a container may have attributes, too."""
        self.visit_record(container)
        if isinstance(container, dict):
            self.holders.append(container)
            self.visit_view(container)
        else:
            self.visit_collection(container)

    def visit_view(self, mapping: Any) -> None:
        self.key.append(len(mapping))
        self.visit((*mapping, *mapping.values()))

    def visit_variable(self, variable: Variable) -> None:
        value = variable.get()
        if variable.is_global and type(value) is Dim:
            self.global_dims.add(id(value))
        self.holders.append(variable)
        self.visit((value,))

    def visit_record(self, record: object) -> None:
        self.key.append(type(record))
        for holder in attributes(record):
            if isinstance(holder, Variable):
                self.visit_variable(holder)
            else:
                self.visit((holder,))

    def visit_module(self, module: rf.Module) -> None:
        scan = self.modules.scan(module)
        self.key.append(scan.part)
        self.objects += scan.objects
        self.holders += scan.holders
        self.fixed |= scan.fixed
        self.visit(scan.changing)

    def visit_function(self, function: FunctionType) -> None:
        # By its code, so that a lambda which is made anew for each call stays the same.
        self.key.append(Same(function.__code__))
        self.visit((function.__defaults__, function.__kwdefaults__, vars(function)))
        for variable in variables(function):
            self.visit_variable(variable)

    def visit_method(self, method: MethodType) -> None:
        self.key.append(MethodType)
        self.visit((method.__func__, method.__self__))

    def visit_builtin(self, method: BuiltinMethodType) -> None:
        self.key.append(method.__qualname__)
        self.visit((method.__self__,))

    def visit_descriptor(self, descriptor: object) -> None:
        self.key.append(type(descriptor))
        self.visit([getattr(descriptor, name, None) for name in ("__wrapped__", "fget", "func")])

    def visit_partial(self, partial: functools.partial[Any]) -> None:
        self.key.append(functools.partial)
        self.visit((partial.func, partial.args, partial.keywords))

    def visit_wrapper(self, wrapper: Wrapper) -> None:
        self.visit((wrapper.function,))

    def visit_array(self, array: Any) -> None:
        described = array if isinstance(array, torch.Tensor) else np.asarray(array)
        self.key.append((type(array), described.dtype, tuple(described.shape)))
        self.key.append(getattr(array, "requires_grad", False))
        self.arrays.append(array)

    def visit_value(self, value: object) -> None:
        try:
            hash(value)
        except TypeError:
            value = repr(value) if isinstance(value, slice) else Same(value)
        self.key.append((type(value), value))


def is_plain_record(value: object) -> bool:
    """Whether a walk knows nothing of an object but its attributes."""
    return Walk.rules[type(value)] is Walk.visit_record


class Scan(Walk):
    """The walk through a module, which holds for as long as nothing in it is reassigned."""

    def __init__(self, module: rf.Module) -> None:
        super().__init__(Modules())
        #: What each call has to look at again.
        self.changing: list[Any] = []
        self._submodules: list[rf.Module] = []
        self._views: list[Iterable[Any]] = []
        self.positions[id(module)] = -1
        self.visit_module(module)
        del self._submodules[0]  # The scan must not keep it alive.
        self.part = Part(self.key)
        self._variables = [holder for holder in self.holders if isinstance(holder, Variable)]
        self._views += [
            holder.values() if isinstance(holder, dict) and type(holder) is not dict else holder
            for holder in self.holders
            if not isinstance(holder, Variable)
        ]
        self._dicts = [holder for holder in self.holders if isinstance(holder, dict) and holder]
        self._values = _core.gather(self._places(module))

    def _places(self, module: rf.Module) -> list[Iterable[Any]]:
        classes = map(type, (module, *self._submodules))
        keys = chain.from_iterable(self._dicts)
        return [*self._views, map(Variable.get, self._variables), classes, keys]

    def is_current(self, module: rf.Module) -> bool:
        return _core.holds(self._places(module), self._values)

    def visit_module(self, module: rf.Module) -> None:
        self._submodules.append(module)
        self.visit_record(module)
        if rf.is_parametrized(module):  # The module has a class of its own, which holds the rules.
            self._views.append(vars(type(module)).values())
            self.visit(vars(type(module)).values())

    def visit_view(self, mapping: Any) -> None:
        self._views += mapping.keys(), mapping.values()
        super().visit_view(mapping)

    def visit_dim(self, dim: Dim) -> None:
        if dim.is_static():
            self.fix([dim])
        else:
            self.visit_array(dim)

    def visit_tensor(self, tensor: Tensor) -> None:
        self.fix(dim for dim in tensor.dims if dim.is_static())
        self.visit_array(tensor)

    def visit_array(self, array: Any) -> None:
        self.key.append(...)
        self.changing.append(array)


Walk.rules = Rules(Walk, Rule.DIM, Rule.TENSOR)
Scan.rules = Rules(Scan, "visit_dim", "visit_tensor")


class Modules:
    """The scans of the modules that one function has met."""

    def __init__(self) -> None:
        self._scans: dict[int, tuple[Scan, weakref.ref[rf.Module]]] = {}

    def scan(self, module: rf.Module) -> Scan:
        key = id(module)
        if (known := self._scans.get(key)) and known[0].is_current(module):
            return known[0]
        if len(self._scans) >= _MAX_MODULES:  # A scan keeps a module with a cycle alive.
            self._scans.clear()
        scan, owner = Scan(module), weakref.ref(self)

        def forget(_: object) -> None:
            if modules := owner():
                modules._scans.pop(key, None)

        self._scans[key] = scan, weakref.ref(module, forget)
        return scan
