"""Gather and scatter."""

from collections.abc import Mapping, Sequence
from typing import Any

import returnn.frontend as rf
from returnn.tensor import Dim, Tensor

from ... import _core
from ...errors import CompileError
from ..axes import Axes, Axis, as_dims, axes_of, find_axes, without
from ..literals import fits
from ..numbers import RunTimeNumber
from ..recorder import recorder
from .creation import as_operand, value_as
from .reductions import check_mode, unmasked

SCATTER_MODES = ("sum", "max", "min", "mean", "logsumexp", "logmeanexp", "argmax")


def gather(source: Tensor, *, indices: Any, axis: Dim, clip_to_valid: bool = False) -> Tensor:
    r, axes, indices = recorder(), axes_of(source.dims), as_operand(indices)
    along, bounds = find_axes(axes, axis), "clip" if clip_to_valid else "checked"
    if isinstance(indices, RunTimeNumber) and indices < 0:
        indices = int(indices)
    if isinstance(indices, int) and not clip_to_valid:
        indices, bounds = _resolve_index(indices, axis, axes)
    if isinstance(indices, int):
        indices = rf.convert_to_tensor(
            indices, dtype="int32" if fits(indices, "int32") else "int64"
        )
    result = r.gather(r.value_of(source), [r.value_of(indices)], along, bounds)

    kept = without(axes, along)
    position = axes.index(along[0]) if along[0] in axes else 0
    order = kept[:position] + without(result.axes, kept) + kept[position:]
    return r.tensor(
        "gather", result, axes=order, sparse_dim=source.sparse_dim, feature_dim=source.feature_dim
    )


def gather_histories(source: Tensor, indices: Tensor, dim_map: Mapping[Dim, Dim]) -> Tensor:
    """Reorders sequences whose lengths move with them, to the dims that `dim_map` gives.

    In two steps, an index over the old beam would cut each to the length of the one it replaces.
    """
    r, axes = recorder(), axes_of(source.dims)
    moved = tuple(axis for axis in axes if axis.dim in dim_map)
    into = tuple(Axis(dim_map[axis.dim]) for axis in moved)
    beam = find_axes(axes, indices.sparse_dim)
    positions = [r.value_of(indices), *map(r.iota, into)]
    result = r.gather(r.value_of(source), positions, beam + moved, "checked")
    marks = {"sparse_dim": source.sparse_dim, "feature_dim": source.feature_dim}
    return r.tensor("gather", result, **marks)


def _resolve_index(index: int, dim: Dim, axes: Axes) -> tuple[Tensor | int, str]:
    """A Python index as a position from the start, and the bounds keyword of its gather."""
    if dim.is_static():
        if not -dim.dimension <= index < dim.dimension:
            size = f"which has {dim.dimension} positions"
            raise CompileError(f'index {index} is out of range for "{dim.name}", {size}')
        return index % dim.dimension, "unchecked"
    if index >= 0:
        return index, "checked"
    per = recorder().lengths_vary_over(dim)
    if per and not without(per, axes):
        # A sequence that is too short gives 0, as it does for an index that counts from the start.
        return dim.get_size_tensor() + index, "unchecked"
    return dim.get_dim_value_tensor() + index, "checked"


def scatter(
    source: Tensor,
    *,
    indices: Tensor,
    indices_dim: Dim | Sequence[Dim],
    mode: str,
    fill_value: Any,
    out_dim: Dim | Sequence[Dim] | None,
    use_mask: bool,
) -> Tensor:
    check_mode(mode, SCATTER_MODES)
    r = recorder()
    values = r.value_of(source), r.value_of(indices)
    out_dim = out_dim or indices.sparse_dim
    if out_dim is None:
        raise CompileError("scatter needs an out_dim, or indices with a sparse_dim")
    source_axes, index_axes = axes_of(source.dims), axes_of(indices.dims)
    over = find_axes(index_axes + without(source_axes, index_axes), indices_dim)
    into = axes_of(as_dims(out_dim))
    outer, inner = without(index_axes, over), without(source_axes, index_axes + over)
    dtype = _core.scatter_dtype(mode, source.dtype, indices.dtype)

    has_fill = fill_value is not None
    fill = [value_as(fill_value, dtype)] if has_fill else []
    syntax = (
        f"rf.scatter {mode} {{0}} at {{1}} over {{2}} into {{3:bound}} {'fill {4}' * has_fill}"
        f" {unmasked(use_mask)} : {{0:type}}, {{1:type}} {', {4:type}' * has_fill} -> {{result}}"
    )
    axes = outer + without(into, outer + inner) + inner
    result = r.emit(syntax, *values, over, into, *fill, axes=axes, dtype=dtype)
    indexed = over[0].dim if len(over) == 1 else None
    return r.tensor(
        "scatter", result, sparse_dim=indexed if mode == "argmax" else source.sparse_dim
    )
