"""Lends RETURNN's objects to a trace, and gives them back unchanged."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FunctionType
from typing import Any

from returnn.frontend import Module
from returnn.tensor import Dim, Tensor
from returnn.tensor._dim_extra import _CacheDimMath

from .axes import Axis
from .raw import Traced
from .recorder import Recorder

_MISSING = object()


@contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """Sets an attribute for a while. On a class, it may be an inherited one."""
    old = vars(owner).get(name, _MISSING) if isinstance(owner, type) else getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        delattr(owner, name) if old is _MISSING else setattr(owner, name, old)


def _forward(*args: object, _target: Callable[..., object], **kwargs: object) -> object:
    return _target(*args, **kwargs)


@contextmanager
def redirected(function: FunctionType, target: Callable[..., object]) -> Iterator[None]:
    """Makes a function call `target` instead, whatever name it was imported under."""
    with (
        replaced(function, "__code__", _forward.__code__),
        replaced(function, "__kwdefaults__", {"_target": target}),
    ):
        yield


def clone(function: FunctionType) -> Callable[..., Any]:
    """A function that keeps its behavior while the original is redirected."""
    result = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    result.__kwdefaults__ = function.__kwdefaults__
    return result


@contextmanager
def traced_model(recorder: Recorder, model: Module) -> Iterator[None]:
    """Turns the parameters into weights, and undoes what a module stores on itself."""
    with ExitStack() as stack:
        for module in model.modules():
            stack.callback(vars(module).update, dict(vars(module)))
            stack.callback(vars(module).clear)
        for name, parameter in list(model.named_parameters()):
            if parameter.raw_tensor is not None and all(d.is_static() for d in parameter.dims):
                key = recorder.weight_names.of_parameter(name)
                raw = recorder.weight(key, parameter.raw_tensor, parameter.dims, parameter.dtype)
                recorder.parameters[id(parameter)] = raw.value
                stack.enter_context(replaced(parameter, "_raw_tensor", raw))
        yield


@contextmanager
def traced_dims(recorder: Recorder) -> Iterator[DimStates]:
    """Gives each dim a private state when it is first touched, with this trace's sizes.

    No list of all dims exists: closures, modules and RETURNN's caches hold them, perhaps with the
    sizes of an eager run. So every access to a field of `Dim` is intercepted.
    """
    states = DimStates(recorder)
    with ExitStack() as stack:
        stack.callback(states.restore)
        for name in states.slots:
            stack.enter_context(replaced(Dim, name, states.intercept(name)))
        yield states


class DimStates:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.slots = {name: vars(Dim)[name] for name in Dim.__slots__}
        # By id: each dim with its earlier fields, or with None if the trace made it.
        self.saved: dict[int, tuple[Dim, dict[str, Any] | None]] = {}
        #: May change the private state of each dim from outside the trace.
        self.prepare: Callable[[Dim], None] = lambda dim: None

    def intercept(self, name: str) -> property:
        slot = self.slots[name]

        def read(dim: Dim) -> object:
            if id(dim) not in self.saved:
                self.adopt(dim)
            if name == "dyn_size_ext":
                self.complete_sizes(dim)
            return slot.__get__(dim)

        def write(dim: Dim, value: object) -> None:
            if id(dim) not in self.saved:
                self.adopt(dim)
            slot.__set__(dim, value)

        return property(read, write)

    def is_constructed(self, dim: Dim) -> bool:
        try:
            self.slots["_extra"].__get__(dim)
        except AttributeError:
            return False
        return True

    def is_from_outside(self, dim: Dim) -> bool:
        """The trace touches every dim that it makes."""
        return id(dim) not in self.saved or self.saved[id(dim)][1] is not None

    def adopt(self, dim: Dim) -> None:
        if not self.is_constructed(dim):
            self.saved[id(dim)] = dim, None
            self.recorder.scopes.birthplaces[id(dim)] = self.recorder.scopes.current
            return
        fields = {name: slot.__get__(dim) for name, slot in self.slots.items()}
        self.saved[id(dim)] = dim, fields
        if extra := fields["_extra"]:
            dim._extra = object.__new__(type(extra))
            for name, value in vars(extra).items():
                setattr(
                    dim._extra, name, copy.copy(value) if isinstance(value, dict | set) else value
                )
            dim._extra.cache_dim_math = _CacheDimMath()
        self.forget_sizes(dim)
        for key, derived in list(extra.cache_dim_math.items()) if extra else ():
            dim._extra.cache_dim_math[key] = derived
        self.prepare(dim)

    def forget_sizes(self, dim: Dim) -> None:
        sizes = self.slots["dyn_size_ext"].__get__(dim)
        dim.dyn_size_ext = None if sizes is None else sizes.copy_template()
        dim._dyn_size_max_value = None
        if dim._extra:
            dim._extra.cache_seq_mask.clear()
            dim._extra.cache_dyn_size_ext_dev.clear()

    def complete_sizes(self, dim: Dim) -> None:
        if not self.is_constructed(dim) or not self.recorder.define(Axis(dim)):
            return
        sizes = self.slots["dyn_size_ext"].__get__(dim)
        if sizes is not None and sizes.raw_tensor is not None:
            return
        base = dim.get_same_base()
        if base is not dim and base.dyn_size is not None:
            # `declare_same_as` prints a warning unless both dims hold one raw tensor.
            dim.dyn_size_ext = base.dyn_size_ext.copy()
        else:
            dtype = Tensor.size_dtype if sizes is None else sizes.dtype
            name = f"{dim.name}:size" if sizes is None else sizes.name
            dim.dyn_size_ext = self.recorder.tensor(name, self.recorder.sizes(dim, dtype))

    def restore(self) -> None:
        for dim, fields in self.saved.values():
            for name, value in (fields or {}).items():
                self.slots[name].__set__(dim, value)
        for dim, fields in self.saved.values():
            sizes = dim.dyn_size_ext if fields is None and self.is_constructed(dim) else None
            if sizes is not None and isinstance(sizes.raw_tensor, Traced):
                self.forget_sizes(dim)
