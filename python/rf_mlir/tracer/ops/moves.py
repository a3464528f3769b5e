"""Ops that move elements to other positions.

RETURNN's backends work on padded arrays, so most are `unmasked`. The compiler finds out which of
them really read padding.
"""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import returnn.frontend as rf
from returnn.tensor import Dim, Tensor

from ... import _core
from ...errors import CompileError, UnsupportedError
from ..axes import Axes, as_dims, axes_of, find_axes, substitute, without
from ..graph import TensorValue, fields
from ..recorder import recorder
from .creation import value_as
from .reductions import check_mode, num_elements_of_shape, unmasked

_PAD_MODES = ("constant", "replicate", "reflect", "circular")


def unmasked_along(along: Axes, use_mask: bool = False) -> str:
    """Static dims have no padding, and need no keyword."""
    return unmasked(use_mask or all(axis.dim.is_static() for axis in along))


def new_axes(dims: Sequence[Dim], kept: Axes) -> Axes:
    """The axes for `dims` in a result that also has `kept`."""
    for axis in kept:
        if any(dim == axis.dim and dim.match_priority <= axis.dim.match_priority for dim in dims):
            raise CompileError(f'the result would have the dim "{axis.dim.name}" twice')
    return axes_of([*(axis.dim for axis in kept), *dims])[len(kept) :]


def like(source: Tensor, name: str, value: TensorValue, along: Axes, into: Axes) -> Tensor:
    """Wraps a value in which each axis of `into` has taken the place of one in `along`."""
    axes = substitute(axes_of(source.dims), along, into)
    position = source.feature_dim_axis
    feature_dim = None if position is None else axes[position].dim
    return recorder().tensor(
        name, value, axes=axes, sparse_dim=source.sparse_dim, feature_dim=feature_dim
    )


def _reshape(source: Tensor, in_dims: Sequence[Dim], out_dims: Sequence[Dim]) -> Tensor:
    r, axes = recorder(), axes_of(source.dims)
    value, along = r.value_of(source), find_axes(axes, in_dims)
    into = new_axes(as_dims(out_dims), without(axes, along))

    def replaced(axes: Axes, *, at_last: bool) -> Axes:
        places = [position for position, axis in enumerate(axes) if axis in along] or [len(axes)]
        place = places[-1 if at_last else 0]
        return without(axes[:place], along) + into + without(axes[place:], along)

    keyword = unmasked_along(along)
    syntax = f"rf.reshape {{0}} along {{1}} into {{2:bound}} {keyword} : {{0:type}} -> {{result}}"
    result = r.emit(
        syntax, value, along, into, axes=replaced(value.axes, at_last=True), dtype=value.dtype
    )
    return r.tensor(
        "reshape",
        result,
        axes=replaced(axes, at_last=False),
        sparse_dim=source.sparse_dim,
        feature_dim=None if source.feature_dim in in_dims else source.feature_dim,
    )


def reshape(source: Tensor, in_dims: Sequence[Dim], out_dims: Sequence[Dim]) -> Tensor:
    """As in PyTorch, a call fails unless the extents match. The verifier checks static ones."""
    result, sides = _reshape(source, in_dims, out_dims), (as_dims(in_dims), as_dims(out_dims))
    if any(dim.is_dynamic() for side in sides for dim in side):
        before, after = (num_elements_of_shape(side, use_mask=False) for side in sides)
        names = (", ".join(f'"{dim.name}"' for dim in side) for side in sides)
        message = "cannot reshape [{}] into [{}], which has another size".format(*names)
        recorder().require(recorder().value_of(rf.compare(before, "equal", after)), message)
    return result


def merge_dims(source: Tensor, *, dims: Sequence[Dim], out_dim: Dim) -> Tensor:
    result = _reshape(source, dims, [out_dim])
    if source.feature_dim in dims:
        result.feature_dim = out_dim
    return result


def split_dims(
    source: Tensor,
    *,
    axis: Dim,
    dims: Sequence[Dim],
    pad_to_multiples: bool | None = None,
    pad_value: Any = None,
) -> Tensor:
    if pad_to_multiples:
        whole = math.prod(dims[1:], start=dims[0])
        source = pad(
            source,
            axes=[axis],
            padding=[(0, whole)],
            out_dims=[whole],
            handle_dynamic_dims=True,
            value=pad_value,
        )
        return _reshape(source, [whole], dims)
    return reshape(source, [axis], dims)


def _slice(
    source: Tensor,
    axis: Dim,
    out_dim: Dim,
    start: Tensor | int,
    step: int = 1,
    use_mask: bool = False,
) -> Tensor:
    r, axes = recorder(), axes_of(source.dims)
    value, along = r.value_of(source), find_axes(axes, axis)
    into = along if out_dim == axis else new_axes([out_dim], without(axes, along))
    starts = [] if isinstance(start, int) and start == 0 else [value_as(start, "int64")]
    syntax = (
        f"rf.slice {{0}} along {{1}} into {{2:bound}} {'start {3}' * len(starts)}"
        f" {f'step {step}' * (step != 1)} {unmasked_along(along, use_mask)}"
        f" : {{0:type}} {', {3:type}' * len(starts)} -> {{result}}"
    )
    stored = substitute(value.axes, along, into)
    result = r.emit(syntax, value, along, into, *starts, axes=stored, dtype=value.dtype)
    return like(source, "slice", result, along, into)


def slice_(
    source: Tensor, *, axis: Dim, start: Any, end: Any, step: Any, size: Any, out_dim: Dim
) -> Tensor:
    """`out_dim` stands for `end` and `size`. A negative integer counts as it does in `gather`."""
    if isinstance(step, Tensor):
        raise UnsupportedError("a tensor as the step of a slice is not supported")
    start, step = 0 if start is None else start, step or 1
    if isinstance(start, Tensor):
        start = rf.where(start < 0, start + axis.get_dim_value_tensor(), start)
    elif start < 0 and axis.is_dynamic() and axis.get_size_tensor().dims_set <= source.dims_set:
        return _slice(source, axis, out_dim, axis.get_size_tensor() + start, step, use_mask=True)
    elif start < 0:
        start += axis.get_dim_value_tensor()
    if isinstance(start, int) and axis.is_static() and out_dim.is_static() and out_dim.dimension:
        last = start + (out_dim.dimension - 1) * step
        if start < 0 or last >= axis.dimension:
            raise CompileError(
                f'the slice from {start} to {last} is out of range for "{axis.name}", '
                f"which has {axis.dimension} positions"
            )
    return _slice(source, axis, out_dim, start, step)


def split(source: Tensor, *, axis: Dim, out_dims: Sequence[Dim]) -> tuple[Tensor, ...]:
    parts, start = [], 0
    for dim in as_dims(out_dims):
        parts.append(_slice(source, axis, dim, start))
        start += dim.get_dim_value_tensor()
    if isinstance(start, int) and axis.is_static() and start != axis.dimension:
        raise CompileError(
            f'the parts have {start} positions, but "{axis.name}" has {axis.dimension}'
        )
    return tuple(parts)


def flip_no_mask(source: Tensor, *, axis: Dim) -> Tensor:
    return _slice(source, axis, axis, axis.get_dim_value_tensor() - 1, step=-1)


def pad(
    source: Tensor,
    *,
    axes: Sequence[Dim],
    padding: Sequence[tuple[Any, Any]],
    out_dims: Sequence[Dim],
    handle_dynamic_dims: bool,
    mode: str = "constant",
    value: Any = None,
) -> Tensor:
    """`out_dims` stand for the amounts on the right."""
    check_mode(mode, _PAD_MODES)
    r, source_axes = recorder(), axes_of(source.dims)
    padded, along = r.value_of(source), find_axes(source_axes, axes)
    into = new_axes(as_dims(out_dims), without(source_axes, along))
    lefts = [value_as(_amount(left, handle_dynamic_dims), "int64") for left, _ in padding]
    fill = [value_as(value, source.dtype)] if mode == "constant" and value is not None else []
    is_shift = mode == "constant" and not any(left.axes for left in lefts)
    is_shift &= all(isinstance(right, int) and right == 0 for _, right in padding)

    names, types = fields(3, len(lefts))
    fill_name, fill_type = (f"fill {part}" * len(fill) for part in fields(3 + len(lefts), 1))
    syntax = (
        f"rf.pad {mode} {{0}} along {{1}} into {{2:bound}} left {names} {fill_name}"
        f" {unmasked_along(along, handle_dynamic_dims and not is_shift)}"
        f" : {{0:type}}, {types} {fill_type} -> {{result}}"
    )
    stored = substitute(padded.axes, along, into)
    result = r.emit(syntax, padded, along, into, *lefts, *fill, axes=stored, dtype=padded.dtype)
    return like(source, "pad", result, along, into)


def _amount(amount: Dim | Tensor | int, is_per_sequence: bool) -> Tensor | int:
    if isinstance(amount, Dim):
        is_ragged = is_per_sequence and amount.need_masking()
        return amount.get_size_tensor() if is_ragged else amount.get_dim_value_tensor()
    if isinstance(amount, Tensor) and not is_per_sequence:
        return rf.reduce_max(amount, axis=amount.dims)
    return amount


def _in_common_dtype(sources: Sequence[Tensor]) -> list[TensorValue]:
    r = recorder()
    values = [r.value_of(source) for source in sources]
    dtype = values[0].dtype
    for value in values:
        if value.dtype != dtype:
            dtype, _ = _core.elementwise_dtypes(
                "combine", "add", [(dtype, True), (value.dtype, True)]
            )
    return [r.cast(value, dtype) for value in values]


def concat(
    *sources: tuple[Tensor, Dim],
    allow_broadcast: bool = False,
    out_dim: Dim,
    use_mask: bool = False,
) -> Tensor:
    r, (first, _) = recorder(), sources[0]
    values = _in_common_dtype([source for source, _ in sources])
    along = tuple(find_axes(axes_of(source.dims), dim)[0] for source, dim in sources)
    kept: Axes = ()
    for value, axis in zip(values, along, strict=True):
        kept += without(value.axes, (axis, *kept))
    into = new_axes([out_dim], kept)

    def arranged(axes: Axes) -> Axes:
        axes = substitute(axes, along[:1], into)
        return axes + without(kept + into, axes)

    names, types = fields(2, len(values))
    keyword = unmasked_along(along, use_mask)
    syntax = f"rf.concat {names} along {{0}} into {{1:bound}} {keyword} : {types} -> {{result}}"
    result = r.emit(
        syntax, along, into, *values, axes=arranged(values[0].axes), dtype=values[0].dtype
    )
    return r.tensor(
        "concat",
        result,
        axes=arranged(axes_of(first.dims)),
        sparse_dim=first.sparse_dim,
        feature_dim=None if first.feature_dim == along[0].dim else first.feature_dim,
    )


def stack(sources: Sequence[Tensor], *, out_dim: Dim) -> Tensor:
    r, values, axes = recorder(), _in_common_dtype(sources), axes_of(sources[0].dims)
    for value in values:
        axes += without(value.axes, axes)
    into, (names, types) = new_axes([out_dim], axes), fields(1, len(values))
    syntax = f"rf.stack {names} into {{0}} : {types} -> {{result}}"
    stored = into + values[0].axes + without(axes, values[0].axes)
    result = r.emit(syntax, into, *values, axes=stored, dtype=values[0].dtype)
    return r.tensor("stack", result, axes=into + axes, sparse_dim=sources[0].sparse_dim)


def replace_dim(source: Tensor, *, in_dim: Dim, out_dim: Dim) -> Tensor:
    if not out_dim.is_dim_known():
        out_dim.copy_from(in_dim)
    if in_dim.is_static() and out_dim.is_static() and in_dim.dimension != out_dim.dimension:
        raise CompileError(
            f'"{in_dim.name}" has {in_dim.dimension} positions, '
            f'but "{out_dim.name}" has {out_dim.dimension}'
        )
    template = source.copy_template_replace_dim_tag(
        source.get_axis_from_description(in_dim), out_dim
    )
    r, axes = recorder(), axes_of(template.dims)
    marks = {"sparse_dim": template.sparse_dim, "feature_dim": template.feature_dim}
    with r.passing_gradients():
        return r.tensor("replace_dim", r.value_of(source, axes), axes=axes, **marks)


def replace_dim_v2(
    source: Tensor,
    *,
    in_dim: Dim,
    out_dim: Dim,
    allow_expand: bool = True,
    allow_shrink: bool = True,
) -> Tensor:
    """Cuts each sequence to its new length, or continues it with zeros."""
    r, axes = recorder(), axes_of(source.dims)
    along = find_axes(axes, in_dim)
    into = new_axes([out_dim], axes)
    for is_allowed, kind, change in (
        (allow_expand, "less_equal", "longer"),
        (allow_shrink, "greater_equal", "shorter"),
    ):
        if not is_allowed:
            holds = rf.compare(out_dim.get_dim_value_tensor(), kind, in_dim.get_dim_value_tensor())
            message = f'"{out_dim.name}" is {change} than "{in_dim.name}", which is not allowed'
            r.require(r.value_of(holds), message)
    value = r.value_of(source)
    bounds = "unmasked" if r.is_reordered(value, along[0]) else "unchecked"
    with r.passing_gradients() if r.have_equal_lengths(along[0], into[0]) else nullcontext():
        result = r.gather(value, [r.iota(into[0])], along, bounds)
    return like(source, "replace_dim", result, along, into)
