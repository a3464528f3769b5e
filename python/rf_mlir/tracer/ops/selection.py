"""Ops that choose positions by the values there."""

from collections.abc import Sequence
from typing import Any

import returnn.frontend as rf
from returnn.tensor import Dim, Tensor

from ... import _core
from ...errors import CompileError
from ..axes import Axes, Axis, as_dims, axes_of, find_axes, without
from ..graph import TensorValue
from ..recorder import recorder
from .creation import as_operand, value_as
from .moves import new_axes


def _sort(
    source: Tensor, along: Axes, out_dim: Dim, *, descending: bool
) -> tuple[Tensor, list[Tensor]]:
    r, kept = recorder(), without(axes_of(source.dims), along)
    value, into = r.value_of(source), new_axes([out_dim], kept)
    results = [TensorValue(kept + into, dtype) for dtype in [value.dtype] + ["int64"] * len(along)]
    syntax = (
        f"rf.sort {'descending' * descending} {{0}} along {{1}} into {{2:bound}}"
        " : {0:type} -> {results}"
    )
    r.record(syntax, [value, along, into], results)
    is_moved = any(axis.dim == source.feature_dim for axis in along)
    feature_dim = out_dim if is_moved and len(along) == 1 else source.feature_dim
    values = r.tensor("sorted", results[0], sparse_dim=source.sparse_dim, feature_dim=feature_dim)
    pairs = zip(results[1:], along, strict=True)
    return values, [r.tensor("indices", result, sparse_dim=axis.dim) for result, axis in pairs]


def sort(
    source: Tensor, *, axis: Dim, descending: bool, stable: bool
) -> tuple[Tensor, Tensor, Dim]:
    """Always stable."""
    along = find_axes(axes_of(source.dims), [axis])
    sizes = axis.dimension if axis.is_static() else axis.get_size_tensor()
    out_dim = Dim(sizes, name=f"{axis.name}:sorted")
    values, (indices,) = _sort(source, along, out_dim, descending=descending)
    return values, indices, out_dim


def top_k(
    source: Tensor,
    *,
    axis: Dim | Sequence[Dim],
    k: Any,
    k_dim: Dim | None = None,
    sorted: bool = True,
) -> tuple[Tensor, Tensor | list[Tensor], Dim]:
    """Always sorted."""
    if k_dim is None:
        k = as_operand(k)
        if not isinstance(k, Tensor) and (not isinstance(k, int) or k < 0):
            raise CompileError(f"top_k needs an integer k that is not negative, not {k}")
        k_dim = Dim(k, name="top-k-dim")
    along = find_axes(axes_of(source.dims), axis)
    values, indices = _sort(source, along, k_dim, descending=True)
    return values, indices[0] if isinstance(axis, Dim) else indices, k_dim


def search_sorted(
    sorted_seq: Tensor, values: Tensor, *, axis: Dim, side: str = "left", out_dtype: str = "int32"
) -> Tensor:
    if side not in ("left", "right"):
        raise CompileError(f"unknown side {side!r}; the known ones are left, right")
    if out_dtype not in ("int32", "int64"):
        raise CompileError(f"search_sorted gives int32 or int64, not {out_dtype}")
    r, axes = recorder(), axes_of(sorted_seq.dims)
    along = find_axes(axes, [axis])
    typed = [(tensor.dtype, True) for tensor in (values, sorted_seq)]
    dtype, _ = _core.elementwise_dtypes("compare", "less", typed)
    wanted, listed = value_as(values, dtype), value_as(sorted_seq, dtype)
    syntax = (
        f"rf.search_sorted {'right' * (side == 'right')} {{0}} in {{1}} along {{2}}"
        " : {0:type}, {1:type} -> {result}"
    )
    outer = tuple(other for other in without(axes, along) if other in wanted.axes)
    order = outer + without(axes_of(values.dims), outer)
    places = r.emit(syntax, wanted, listed, along, axes=order, dtype="int32")
    return r.tensor("search_sorted", r.cast(places, out_dtype), sparse_dim=axis)


def _mask_axes(mask: Tensor, dims: Sequence[Dim]) -> Axes:
    if mask.dtype != "bool":
        raise CompileError(f"a mask must be bool, not {mask.dtype}")
    if not dims or any(dim not in mask.dims for dim in as_dims(dims)):
        raise CompileError(f"the dims {list(dims)} are not some of those of the mask {mask}")
    return find_axes(axes_of(mask.dims), dims)


def _give_lengths(dim: Dim, counts: Tensor) -> None:
    """A dim that has lengths already must have these."""
    r = recorder()
    if dim.is_dynamic() and r.define(Axis(dim)) is None:
        dim.dyn_size_ext = counts
        return
    sizes = dim.dimension if dim.is_static() else dim.dyn_size_ext
    if not isinstance(sizes, Tensor) or r.value_of(sizes) is not r.value_of(counts):
        same = rf.compare(counts, "equal", sizes, allow_broadcast_all_sources=True)
        message = f'the mask selects another number of positions than "{dim.name}" has'
        r.require(r.value_of(rf.reduce_all(same, axis=same.dims)), message)


def masked_select(
    tensor: Tensor, *, mask: Tensor, dims: Sequence[Dim], out_dim: Dim | None = None
) -> tuple[Tensor, Dim]:
    r, along = recorder(), _mask_axes(mask, dims)
    out_dim = out_dim or Dim(None, name="masked_select")
    counts = rf.reduce_sum(r.tensor("mask", r.value_of(mask), axes=axes_of(mask.dims)), axis=dims)
    _give_lengths(out_dim, rf.cast(counts, "int32") if counts.dims else counts)

    outer = without(axes_of(mask.dims), along)
    inner = without(axes_of(tensor.dims), outer + along)
    into = new_axes([out_dim], outer + inner)
    syntax = (
        "rf.masked_select {0} where {1} along {2} into {3:bound} : {0:type}, {1:type} -> {result}"
    )
    values = r.value_of(tensor), r.value_of(mask)
    result = r.emit(syntax, *values, along, into, axes=outer + into + inner, dtype=tensor.dtype)
    marks = {"sparse_dim": tensor.sparse_dim, "feature_dim": tensor.feature_dim}
    return r.tensor("masked_select", result, **marks), out_dim


def masked_scatter(
    source: Tensor, backup: Any = None, *, mask: Tensor, dims: Sequence[Dim], in_dim: Dim
) -> Tensor:
    r, into, axes = recorder(), _mask_axes(mask, dims), axes_of(source.dims)
    along = find_axes(axes, [in_dim])
    masked = without(axes_of(mask.dims), into) + into
    order = masked + without(axes, masked + along)
    value, has_backup = r.value_of(source), backup is not None
    arguments: list[object] = [value, r.value_of(mask), along, into]
    if has_backup:
        arguments.append(kept := value_as(backup, source.dtype))
        arguments[0] = r.expand(value, added := without(kept.axes, order + along))
        order += added
    syntax = (
        f"rf.masked_scatter {{0}} where {{1}} along {{2}} into {{3}} {'backup {4}' * has_backup}"
        f" : {{0:type}}, {{1:type}} {', {4:type}' * has_backup} -> {{result}}"
    )
    result = r.emit(syntax, *arguments, axes=order, dtype=source.dtype)
    marks = {"sparse_dim": source.sparse_dim, "feature_dim": source.feature_dim}
    return r.tensor("masked_scatter", result, **marks)
