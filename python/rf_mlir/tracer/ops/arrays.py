"""`TensorArray`: a tensor with one more dim, which grows with each element."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import returnn.frontend as rf
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Dim, Tensor

from ...errors import CompileError, UnsupportedError
from ..axes import Axis, axes_of
from ..graph import TensorValue
from ..recorder import recorder
from . import elementwise, gradients, moves
from .creation import as_operand, value_as


@dataclass
class Array:
    """`elements` has the dims `count` and `stored`.

    An element may have other dims than the one before, as when a beam changes. `latest` are those
    of the last one. Unless their sizes are known to be equal, the stored dim varies over `count`.
    """

    count: Dim
    stored: list[Dim]
    latest: list[Dim]
    elements: Tensor

    def varies(self, dim: Dim) -> bool:
        return Axis(self.count) in recorder().lengths_vary_over(dim)


def _empty(like: Tensor, stored: Sequence[Dim], latest: Sequence[Dim]) -> Array:
    r, count = recorder(), Dim(0, name="elements")
    zeros = r.expand(r.constant(0, like.dtype), axes_of([count, *stored]))
    return Array(count, list(stored), list(latest), _marked(zeros, like))


def _marked(value: TensorValue, like: Tensor, dims: Sequence[Dim] | None = None) -> Tensor:
    axes = None if dims is None else axes_of(dims)
    marks = {"sparse_dim": like.sparse_dim, "feature_dim": like.feature_dim}
    return recorder().tensor("elements", value, axes=axes, **marks)


def _as_array(raw: Array | Sequence[Tensor], template: Tensor) -> Array:
    """An array that is new, or from before the trace, is a sequence of its elements."""
    if isinstance(raw, Array):
        return raw
    array = _empty(template, template.dims, template.dims)
    for element in raw:
        array = push_back(array, element)
    return array


def unstack(tensor: Tensor, *, axis: Dim) -> Array:
    """An array has no padding, so that of a ragged axis becomes data. Searches rely on this."""
    others = list(tensor.remaining_dims(axis))
    count = Dim(axis.get_dim_value_tensor(), name="elements") if axis.need_masking() else axis
    elements = _relabel(tensor, [axis], [count], "unmasked")
    return Array(count, others, others, gradients.copy(elements))


def push_back(raw: Array | Sequence[Tensor], value: Tensor) -> Array:
    with recorder().passing_gradients():
        return _push_back(_as_array(raw, value), value)


def _push_back(array: Array, value: Tensor) -> Array:
    r = recorder()
    latest = _in_order(value.dims, array.latest)
    if array.count.dimension == 0:
        array = _empty(value, latest, latest)
    count, elements = array.count, array.elements
    if value.dtype != elements.dtype:
        dtype = elementwise.combine(value, "add", elements).dtype
        value, elements = rf.cast(value, dtype), rf.cast(elements, dtype)

    longer, stored = count + 1, list(array.stored)
    for position, (old, new) in enumerate(zip(array.stored, latest, strict=True)):
        if old != new and not r.have_equal_lengths(Axis(old), Axis(new)):
            stored[position] = _continue_lengths(old, new, count, longer)
    if stored == array.stored:
        elements = _append(elements, _relabel(value, latest, stored), count, longer)
    else:
        is_new = rf.range_over_dim(longer) == count.get_dim_value_tensor()
        earlier = _relabel(elements, [count, *array.stored], [longer, *stored])
        elements = rf.where(rf.logical_not(is_new), earlier, _relabel(value, latest, stored))
    return Array(longer, stored, latest, elements)


def _in_order(dims: Sequence[Dim], before: Sequence[Dim]) -> list[Dim]:
    """Puts each new dim in the place of one that is gone."""
    if len(dims) != len(before):
        raise CompileError(f"the TensorArray has elements of {len(before)} dims, not {len(dims)}")
    new = iter([dim for dim in dims if dim not in before])
    return [dim if dim in dims else next(new) for dim in before]


def _append(elements: Tensor, element: Tensor, count: Dim, longer: Dim) -> Tensor:
    return moves.pad(
        elements,
        axes=[count],
        padding=[(0, 1)],
        out_dims=[longer],
        handle_dynamic_dims=True,
        value=element,
    )


def _continue_lengths(stored: Dim, new: Dim, count: Dim, longer: Dim) -> Dim:
    lengths = rf.cast(stored.get_size_tensor(), "int32")
    if new.need_masking() or lengths.dims_set - {count}:
        raise UnsupportedError(
            f'the dim "{new.name}" of a TensorArray\'s elements changes and has several lengths, '
            "which is not supported"
        )
    lengths = lengths if lengths.dims else rf.expand_dim(lengths, count)
    return Dim(_append(lengths, new.get_size_tensor(), count, longer), name=new.name)


def _relabel(
    tensor: Tensor, old: Sequence[Dim], new: Sequence[Dim], bounds: str = "unchecked"
) -> Tensor:
    pairs = [(Axis(a), Axis(b)) for a, b in zip(old, new, strict=True) if a != b]
    if not pairs:
        return tensor
    r, (along, into) = recorder(), zip(*pairs, strict=True)
    value = r.gather(r.value_of(tensor), [r.iota(axis) for axis in into], along, bounds)
    return moves.like(tensor, "elements", value, along, into)


def get_item(raw: Array | Sequence[Tensor], index: Any) -> Tensor:
    if not raw:
        raise CompileError("the TensorArray is empty")
    array = raw if isinstance(raw, Array) else _as_array(raw, raw[0])
    r, index, count = recorder(), as_operand(index), array.count.get_dim_value_tensor()
    is_last = isinstance(index, int) and index == -1
    if isinstance(index, Tensor):
        if index.dims:
            raise CompileError(f"the index of a TensorArray must have no dims, unlike {index}")
        index = elementwise.where(index < 0, index + count, index)
    elif index < 0:
        index += count
    position = value_as(index, "int64")

    dims = list(array.latest)
    for place, stored in enumerate(array.stored):
        if array.varies(stored) and not is_last:
            length = r.gather(r.sizes(stored), [position], (Axis(array.count),), "checked")
            dims[place] = Dim(r.tensor("length", length), name=stored.name)
    pairs = [(Axis(a), Axis(b)) for a, b in zip(array.stored, dims, strict=True) if a != b]
    along = (Axis(array.count), *(old for old, _ in pairs))
    indices = [position, *(r.iota(new) for _, new in pairs)]
    with r.passing_gradients():
        value = r.gather(r.value_of(array.elements), indices, along, "checked")
    return _marked(value, array.elements, dims)


def stack(raw: Array | Sequence[Tensor], *, axis: Dim, tensor_template: Tensor) -> Tensor:
    r, array = recorder(), _as_array(raw, tensor_template)
    if not axis.is_dim_known():
        axis.dyn_size_ext = rf.convert_to_tensor(array.count.get_dim_value_tensor())
    for stored, latest in zip(array.stored, array.latest, strict=True):
        if array.varies(stored):
            same = rf.reduce_all(
                stored.get_size_tensor() == latest.get_size_tensor(), axis=array.count
            )
            message = (
                f'cannot stack a TensorArray whose elements differ in the size of "{latest.name}"'
            )
            r.require(r.value_of(same), message)
    dims = [axis, *array.latest]
    stacked = _relabel(array.elements, [array.count, *array.stored], dims, "checked")
    return _marked(r.alias(r.value_of(stacked)), stacked, dims)


# An array in the state of a loop, or among the results of a branch


def _array_of(array: TensorArray) -> Array:
    return _as_array(array._backend_tensor_array, array.tensor_template)


def _wrap(array: Array, like: TensorArray, *, may_change: bool) -> TensorArray:
    """RETURNN compares each element with the template, unless that check is "delayed"."""
    elements = array.elements
    template = Tensor(
        like.tensor_template.name, array.latest, elements.dtype, sparse_dim=elements.sparse_dim
    )
    return TensorArray(template, _backend_tensor_array=array, _enable_delayed_check=may_change)


def parts_of(wrapped: TensorArray) -> list[Dim | Tensor]:
    array = _array_of(wrapped)
    return [array.count, *array.stored, *array.latest, array.elements]


def from_parts(like: TensorArray, parts: Iterator[Any], state_dims: Sequence[Dim]) -> TensorArray:
    count, dims = next(parts), like.tensor_template.dims
    stored, latest = ([next(parts) for _ in dims] for _ in range(2))
    may_change = like._enable_delayed_check or any(dim in state_dims for dim in dims)
    return _wrap(Array(count, stored, latest, next(parts)), like, may_change=may_change)


def typed_like(wrapped: TensorArray, other: TensorArray) -> TensorArray:
    """An empty array can take the dtype and the stored dims of another, which spares a copy."""
    r, array, model = recorder(), _array_of(wrapped), _array_of(other)
    if array.count.dimension != 0 or model.count.dimension == 0:
        return wrapped
    stored = []
    for dim in model.stored:
        value = r.define(Axis(dim))
        stored.append(dim if not value or r.scopes.sees(value) else Dim(0, name=dim.name))
    empty = _empty(model.elements, stored, _in_order(array.latest, model.latest))
    return _wrap(empty, wrapped, may_change=wrapped._enable_delayed_check)
