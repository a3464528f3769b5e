"""Records ops into the graph of the running trace, and links RETURNN's tensors to its values."""

from __future__ import annotations

import dataclasses
import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from returnn.tensor import Dim, Tensor

from .. import _core
from ..errors import CompileError, UnsupportedError
from .axes import Axes, Axis, axes_of, without
from .graph import (
    ComplexValue,
    DimValue,
    Graph,
    Op,
    TensorValue,
    Value,
    fields,
    is_discarded,
    path_to,
)
from .literals import Number, is_float, is_int, list_literal, number_literal
from .raw import Traced
from .scopes import Scopes
from .weights import WeightNames

# Larger arrays become weights.
_MAX_INLINE_ELEMENTS = 256

# From RETURNN's kinds of derivation to those of rf.derive_dim.
_DERIVATIONS = {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "floordiv": "floordiv",
    "truediv": "div_right",
    "truediv_left": "div_left",
    "ceildiv": "ceildiv",
    "ceildiv_left": "ceildiv_left",
}

# Reads the sizes that a dim holds, also while `Dim.dyn_size_ext` fills in missing ones.
_stored_sizes = Dim.dyn_size_ext.__get__


def recorder() -> Recorder:
    """The recorder of the running trace."""
    if Recorder.active is None:
        raise CompileError("this tensor is from a trace that has ended, and has no values")
    if Recorder.active.thread != threading.get_ident():
        raise CompileError("RF code cannot run while another thread traces a function")
    return Recorder.active


class Recorder:
    active: ClassVar[Recorder | None] = None

    def __init__(self, graph: Graph | None = None, weight_names: WeightNames | None = None) -> None:
        self.graph, self.thread = graph or Graph(), threading.get_ident()
        self.weight_names = weight_names or WeightNames()
        self.scopes = Scopes(self.graph)
        # These are keyed by the id of a dim or a tensor, which their values keep alive.
        self._dim_values: dict[tuple[int, int], tuple[Dim, DimValue]] = {}
        self._extents: dict[int, Traced] = {}
        self.captured: dict[int, TensorValue] = {}
        #: The weight of each parameter of the model.
        self.parameters: dict[int, TensorValue] = {}
        #: The parameters that were assigned, by their weights.
        self.assigned: dict[TensorValue, Tensor] = {}
        self.masks: dict[Hashable, Tensor] = {}
        #: Whether constants of any size go into the text, for a program without a weight file.
        self.inlines_constants = False
        self._index_values: dict[Hashable, TensorValue] = {}
        self._bound_lengths: dict[TensorValue, Dim] = {}
        #: The weight that counts the random draws, once there is one.
        self.random_state: TensorValue | None = None
        #: The ops that further gradients of their outputs may join.
        self.gradients: dict[Hashable, Op] = {}
        #: What `torch.no_grad` is to a process without PyTorch.
        self.stops_gradients = False
        #: Whether gradients were on for any op so far.
        self.has_tracked_gradients = False
        self._passes_gradients = False
        #: Sees each operand of a matmul, a convolution or an LSTM, and gives the one to use.
        self.prepare_factor: Callable[[Tensor], Tensor] = lambda factor: factor

    # Ops

    def emit(self, syntax: str, *arguments: object, axes: Axes, dtype: str) -> TensorValue:
        """Records an op with one result. `Op` explains the syntax.

        Constants and integers are computed once, so that layers agree on their lengths.
        """
        is_shared = is_int(dtype) or not arguments
        key = (syntax, dtype, _key(arguments), _key(axes)) if is_shared else None
        if (known := self._index_values.get(key)) and self.scopes.sees(known):
            return known
        result = TensorValue(axes, dtype)
        self.record(syntax, arguments, [result])
        if is_shared:
            self._index_values[key] = result
        return result

    def record(self, syntax: str, arguments: Iterable[object], results: Sequence[Value]) -> Op:
        op = Op(syntax, tuple(arguments), list(results), is_constant=self.makes_constants())
        axes = [argument for argument in op.arguments if isinstance(argument, Axis)]
        for result in results:
            result.op = op
            if isinstance(result, TensorValue):
                _core.element_type(result.dtype)
                axes += result.axes
        dims = [self.define(axis) for axis in axes if axis.dim.is_dynamic()]
        self.scopes.place(op, [*(a for a in op.arguments if isinstance(a, Value)), *dims])
        return op

    def makes_constants(self) -> bool:
        if self._passes_gradients:
            return False
        torch = sys.modules.get("torch")
        is_off = self.stops_gradients or (torch is not None and not torch.is_grad_enabled())
        self.has_tracked_gradients |= not is_off
        return is_off

    @contextmanager
    def passing_gradients(self) -> Iterator[None]:
        """For ops where eager code only hands a raw tensor on, which `no_grad` does not stop."""
        before, self._passes_gradients = self._passes_gradients, True
        try:
            yield
        finally:
            self._passes_gradients = before

    def mark(self, syntax: str, source: TensorValue, *arguments: object) -> TensorValue:
        """Records an op that gives `source` again, and changes only its gradient."""
        result = TensorValue(source.axes, source.dtype)
        self.record(syntax, [source, *arguments], [result]).is_marker = True
        return result

    def alias(self, source: TensorValue, *, is_constant: bool | None = None) -> TensorValue:
        """The same numbers as another tensor, which has a gradient of its own."""
        if isinstance(source, ComplexValue):
            parts = source.parts
            if isinstance(parts, tuple):
                real, imag = (self.alias(part, is_constant=is_constant) for part in parts)
                return dataclasses.replace(source, parts=(real, imag))
            return dataclasses.replace(source, parts=self.alias(parts, is_constant=is_constant))
        if not is_float(source.dtype):
            return source
        result = TensorValue(source.axes, source.dtype, region=source.region)
        result.op = Op("", (source,), [result], region=source.region, is_marker=True)
        result.op.is_constant = self.makes_constants() if is_constant is None else is_constant
        return result

    def constant(self, number: Number, dtype: str) -> TensorValue:
        suffix = "" if dtype == "bool" else f" : {_core.element_type(dtype)}"
        literal = number_literal(number, dtype)
        with self.scopes.hoisting():
            return self.emit(f"rf.constant {literal}{suffix}", axes=(), dtype=dtype)

    def cast(self, value: TensorValue, dtype: str) -> TensorValue:
        if value.dtype == dtype:
            return value
        _core.element_type(value.dtype)
        return self.emit("rf.cast {0} : {0:type} -> {result}", value, axes=value.axes, dtype=dtype)

    def iota(self, axis: Axis, dtype: str = "int32") -> TensorValue:
        syntax = "rf.iota : {result}" if axis.dim.is_static() else "rf.iota {0} : {result}"
        return self.emit(syntax, axis, axes=(axis,), dtype=dtype)

    def expand(self, value: TensorValue, added: Axes) -> TensorValue:
        if not added:
            return value
        syntax = "rf.expand_dims {0} by {1:bound} : {0:type} -> {result}"
        axes = value.axes + without(added, value.axes)
        return self.emit(syntax, value, added, axes=axes, dtype=value.dtype)

    def transpose(self, value: TensorValue, axes: Axes) -> TensorValue:
        if value.axes == axes:
            return value
        syntax = "rf.transpose {0} : {0:type} -> {result}"
        return self.emit(syntax, value, axes=axes, dtype=value.dtype)

    def gather(
        self, source: TensorValue, indices: Sequence[TensorValue], along: Axes, bounds: str
    ) -> TensorValue:
        """The axes of each index take the place of the axis that it indexes."""
        kept = without(source.axes, along)
        axes: list[Axis] = []
        for axis in source.axes:
            replacement = indices[along.index(axis)].axes if axis in along else ()
            axes += without(replacement, (*kept, *axes)) if axis in along else (axis,)
        names, types = fields(2, len(indices))
        syntax = (
            f"rf.gather {{0}} at {names} along {{1}} {bounds} : {{0:type}}, {types} -> {{result}}"
        )
        return self.emit(syntax, source, along, *indices, axes=tuple(axes), dtype=source.dtype)

    def require(self, condition: TensorValue, message: str, *, stop: bool = True) -> None:
        """Makes a call fail, or only warn, unless a scalar condition holds."""
        syntax = f"rf.assert {{0}}, [{{1:quoted}}] {'' if stop else 'warn'} : {{0:type}}"
        self.graph.effects.append(self.record(syntax, [condition, message], []))

    # Dims

    def add_dim(self, value: DimValue) -> DimValue:
        if not is_discarded(value.region):
            self.graph.dims.append(value)
        self._dim_values.setdefault((id(value.axis.dim), value.axis.twin), (value.axis.dim, value))
        return value

    def define(self, axis: Axis) -> DimValue | None:
        """Finds where a dynamic dim gets its lengths from, if that is known by now."""
        dim = axis.dim
        if dim.is_static():
            return None
        known = self._dim_values.get((id(dim), axis.twin))
        if known and not _has_new_lengths(*known):
            return known[1]
        with self.scopes.hoisting():
            value = self._find_lengths(axis)
        if value:
            self._dim_values[id(dim), axis.twin] = dim, value
        return value

    def _find_lengths(self, axis: Axis) -> DimValue | None:
        dim = axis.dim
        # Reading a field first makes the dim forget the sizes of an eager run.
        op = dim.derived_from_op or dim.get_same_base().derived_from_op
        sizes = _stored_sizes(dim)
        if axis.twin:
            return self._copy(axis, dim)
        if sizes is not None and sizes.raw_tensor is not None:
            lengths = self.value_of(sizes)
            original, birthplace = (
                self._bound_lengths.get(lengths),
                self.scopes.birthplaces.get(id(dim)),
            )
            bound = None if original is None else self._dim_values.get((id(original), 0))
            around = (None, *path_to(birthplace), *path_to(lengths.region))
            if original is None or (bound and bound[1].region not in around):
                # A result's sizes have their axes in the order of RETURNN's tensor.
                value = DimValue(axis, axes_of(sizes.dims))
                # This can fail, so it stays in a body that guards it.
                with self.scopes.hoisting(birthplace):
                    ordered = self.transpose(lengths, value.per)
                    self.record("rf.bind_dim {0} : {0:type} -> {result}", [ordered], [value])
                self._bound_lengths[lengths] = dim
                return self.add_dim(value)
            if original != dim:
                return self._copy(axis, original)
        if op and (derived := self._derive(axis, op.kind, op.inputs)):
            return derived
        return next((value for value in self.graph.dims if value.axis == axis), None)

    def _copy(self, axis: Axis, dim: Dim) -> DimValue | None:
        """Derives a dim, so that the compiler knows its lengths to be those of `dim`."""
        source, value = self.define(Axis(dim)), self._derive(axis, "mul", [dim, 1])
        if source and value:
            value.original = source.original or source
        return value

    def have_equal_lengths(self, a: Axis, b: Axis) -> bool:
        """Whether that is known of two axes by their construction."""
        if a.dim.is_static() or b.dim.is_static():
            return a.dim.dimension == b.dim.dimension
        first, second = self.define(a), self.define(b)
        return bool(first and second and (first.original or first) is (second.original or second))

    def _derive(self, axis: Axis, kind: str, inputs: Sequence[Dim | int]) -> DimValue | None:
        if kind not in _DERIVATIONS or len(inputs) != 2:
            raise UnsupportedError(f'the derivation of the dim "{axis.dim.name}" is not supported')
        operands: list[int | Axis] = []
        per: Axes = ()
        for operand in inputs:
            if isinstance(operand, int) or operand.is_static():
                operands.append(operand if isinstance(operand, int) else operand.dimension)
            elif known := self.define(Axis(operand)):
                operands.append(Axis(operand))
                per += without(known.per, per)
            else:
                return None
        types = ", ".join(f"{{{i}:type}}" for i in (0, 1) if isinstance(operands[i], Axis))
        value = DimValue(axis, per)
        syntax = f"rf.derive_dim {_DERIVATIONS[kind]} {{0}}, {{1}} : {types} -> {{result}}"
        self.record(syntax, operands, [value])
        return self.add_dim(value)

    def lengths_vary_over(self, dim: Dim) -> Axes:
        value = self.define(Axis(dim))
        if value is None and dim.is_dynamic():
            raise CompileError(no_lengths(dim))
        return value.per if value else ()

    def sizes(self, dim: Dim, dtype: str = "int32") -> TensorValue:
        """The lengths of a dynamic dim."""
        per = self.lengths_vary_over(dim)
        syntax = "rf.dim_size {0} : {0:type} -> {result}"
        with self.scopes.hoisting():
            lengths = self.emit(syntax, Axis(dim), axes=per, dtype=dtype)
        self._bound_lengths[lengths] = dim
        return lengths

    def extent_value(self, dim: Dim, dtype: str) -> TensorValue:
        if dim.is_static():
            return self.constant(dim.dimension, dtype)
        value = self.define(Axis(dim))
        axis = value.original.axis if value and value.original else Axis(dim)
        with self.scopes.hoisting():
            return self.emit("rf.dim_extent {0} : {0:type} -> {result}", axis, axes=(), dtype=dtype)

    def extent(self, dim: Dim) -> Traced:
        """The largest length of a dynamic dim: for one dim, always the same object."""
        if id(dim) not in self._extents:
            self._extents[id(dim)] = self.raw(self.extent_value(dim, "int32"))
        return self._extents[id(dim)]

    # Tensors

    def raw(self, value: TensorValue) -> Traced:
        return Traced(self.graph, value, value.axes)

    def tensor(
        self,
        name: str,
        value: TensorValue,
        *,
        axes: Axes | None = None,
        sparse_dim: Dim | None = None,
        feature_dim: Dim | None = None,
    ) -> Tensor:
        """Wraps a value, with its axes in the order of `axes`. Drops marks that cannot apply."""
        axes = value.axes if axes is None else axes
        dims = [axis.dim for axis in axes]
        sparse_dim = None if is_float(value.dtype) else sparse_dim
        has_feature = feature_dim is not None and sparse_dim is None and feature_dim in dims
        return Tensor(
            name,
            dims,
            value.dtype,
            sparse_dim=sparse_dim,
            feature_dim_axis=len(dims) - 1 - dims[::-1].index(feature_dim) if has_feature else None,
            raw_tensor=Traced(self.graph, value, axes),
        )

    def value_of(self, tensor: Tensor, axes: Axes | None = None) -> TensorValue:
        """The value of a tensor, over its own axes or with `axes` in their places."""
        if not isinstance(tensor, Tensor):
            raise CompileError(f"expected a Tensor, not {tensor!r}")
        axes = axes_of(tensor.dims) if axes is None else axes
        raw = tensor.raw_tensor
        if raw is None:
            raise CompileError(f"{tensor} is a template, without values")
        if not isinstance(raw, Traced):
            raw = self.capture(raw, tensor.dims, tensor.dtype)
        if raw.graph is not self.graph:
            raise CompileError(f"{tensor} is from an earlier trace")
        _core.element_type(raw.value.dtype)
        self.scopes.check(raw.value)

        # RETURNN renames an axis by giving the same raw tensor other dims.
        pairs = list(zip(raw.layout, axes, strict=True))
        renamed = [(old, new) for old, new in pairs if isinstance(old, Axis) and old != new]
        value = raw.value
        if renamed:
            value = self._rename(value, renamed)
        return self.expand(value, tuple(new for old, new in pairs if not isinstance(old, Axis)))

    def is_reordered(self, value: TensorValue, axis: Axis) -> bool:
        """Whether a gather has moved sequences along `axis` to the places of others.

        Their lengths stay behind, so the ends of the longer ones are in the padding.
        """
        lengths = self.define(axis)
        pending, seen = [value] if lengths and lengths.per else [], set()
        while lengths and pending:
            op = (tensor := pending.pop()).op
            if op is None or op in seen:
                continue
            seen.add(op)
            along = op.arguments[1] if op.syntax.startswith("rf.gather") else ()
            sources = [x for x in op.arguments if isinstance(x, TensorValue) and axis in x.axes]
            if (
                isinstance(along, tuple)
                and op.arguments[0] in sources
                and any(a in along and a in tensor.axes for a in lengths.per)
            ):
                return True
            pending += sources
        return False

    def _rename(self, value: TensorValue, pairs: Sequence[tuple[Axis, Axis]]) -> TensorValue:
        for old, new in pairs:
            self._infer_size(new, old)
        if all(self.have_equal_lengths(old, new) for old, new in pairs):
            bounds = "in_bounds"
        elif any(
            _may_reach_padding(old.dim, new.dim) or self.is_reordered(value, old)
            for old, new in pairs
        ):
            bounds = "unmasked"
        else:
            bounds = "checked"
        indices = [self.iota(new) for _, new in pairs]
        return self.gather(value, indices, tuple(old for old, _ in pairs), bounds)

    def _infer_size(self, axis: Axis, source: Axis) -> None:
        """A dim with one size for all sequences needs none given: the raw tensor's shape has it."""
        sizes = axis.dim.dyn_size_ext if axis.dim.is_dynamic() and not self.define(axis) else None
        if sizes is not None and not sizes.dims:
            extent = self.extent_value(source.dim, sizes.dtype)
            axis.dim.dyn_size_ext = self.tensor(sizes.name, extent)

    def set_assignments(self, assignments: dict[TensorValue, TensorValue]) -> None:
        """Gives these weights these values from here on, and all others their first."""
        self.graph.assignments = dict(assignments)
        for weight, parameter in self.assigned.items():
            parameter.raw_tensor = self.raw(assignments.get(weight, weight))

    def weight(self, name: str, raw: Any, dims: Sequence[Dim], dtype: str) -> Traced:
        return self.raw(TensorValue(axes_of(dims), dtype, weight=raw, name=name))

    def capture(self, raw: Any, dims: Sequence[Dim], dtype: str) -> Traced:
        """Makes the present values of an array, or of another backend's tensor, a constant."""
        for dim in dims:
            if dim.is_dynamic():
                raise CompileError(
                    f'a constant cannot have the dynamic dim "{dim.name}"; pass it as an input'
                )
        shape = tuple(dim.dimension for dim in dims)
        if tuple(raw.shape) != shape:
            raise CompileError(f"a constant of the shape {tuple(raw.shape)} has dims of {shape}")
        element_type = _core.element_type(dtype)
        if getattr(raw, "is_meta", False):
            raise CompileError(
                "a constant has no values, as when it is computed from a parameter that is not "
                "loaded yet; compute it in the step"
            )
        is_small = isinstance(raw, np.ndarray) and 0 < raw.size <= _MAX_INLINE_ELEMENTS
        if is_small or self.inlines_constants:
            if not dims:
                return self.raw(self.constant(raw.item(), dtype))
            shaped = f"tensor<{'x'.join(map(str, shape))}x{element_type}>"
            numbers = list_literal(raw.tolist(), dtype) if all(shape) else ""
            syntax = f"rf.constant dense<{numbers}> : {shaped} -> {{result}}"
            return self.raw(self.emit(syntax, axes=axes_of(dims), dtype=dtype))
        if isinstance(raw, np.ndarray):  # Copied each time, since the program may refill it.
            stored = "float32" if dtype == "bfloat16" else dtype  # NumPy lacks bfloat16.
            return self.raw(
                self.cast(self._unnamed_weight(raw.astype(stored), dims, stored), dtype)
            )
        if id(raw) not in self.captured:
            self.captured[id(raw)] = self._unnamed_weight(raw, dims, dtype)
        return self.raw(self.cast(self.captured[id(raw)], dtype))

    def _unnamed_weight(self, raw: Any, dims: Sequence[Dim], dtype: str) -> TensorValue:
        return self.weight(self.weight_names.of_constant(raw), raw, dims, dtype).value


def _has_new_lengths(dim: Dim, value: DimValue) -> bool:
    """Whether a second try of a body has given `dim` its lengths again."""
    if not value.region or not is_discarded(value.region):
        return False
    raw = getattr(_stored_sizes(dim), "raw_tensor", None)
    return isinstance(raw, Traced) and not is_discarded(raw.value.region)


def _may_reach_padding(old: Dim, new: Dim) -> bool:
    """Whether `new` runs to the extent of `old`, as a causal key does for a query in padding."""
    is_causal = getattr(new._extra, "bounded_by", None) == old
    return is_causal or (old.need_masking() and not new.need_masking())


def _key(item: object) -> Hashable:
    """Tells the arguments of ops apart. Those ops keep the dims alive."""
    if isinstance(item, tuple):
        return tuple(map(_key, item))
    return (id(item.dim), item.twin) if isinstance(item, Axis) else item


def no_lengths(dim: Dim) -> str:
    return (
        f'the dynamic dim "{dim.name}" has no lengths: it is not an axis of an input, '
        "not derived from such axes, and not made from a tensor of this program"
    )
