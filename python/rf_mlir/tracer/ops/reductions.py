"""Reductions, statistics and counts."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import returnn.frontend as rf
from returnn.frontend import normalization
from returnn.frontend._backend import Backend
from returnn.tensor import Dim, Tensor

from ... import _core
from ...errors import CompileError, UnsupportedError
from ..axes import Axes, as_dims, axes_of, find_axes, without
from ..graph import TensorValue
from ..recorder import recorder
from .creation import as_operand, value_as


def unmasked(use_mask: bool) -> str:
    """The keyword of an op that reads padding."""
    return "" if use_mask else "unmasked"


def check_mode(mode: str, known: Sequence[str]) -> None:
    if mode not in known:
        raise CompileError(f"unknown mode {mode!r}; the known ones are {', '.join(known)}")


def _refuse_other_workers(distributed: bool) -> None:
    """In a single process, a reduction across all workers is the local one."""
    group = sys.modules.get("torch.distributed") if distributed else None
    if group and group.is_available() and group.is_initialized() and group.get_world_size() > 1:
        raise UnsupportedError("distributed=True is not supported with more than one process")


def reduce_distributed(source: Tensor, *, mode: str) -> Tensor:
    _refuse_other_workers(distributed=True)
    return source


def reduce(
    source: Tensor, *, mode: str, axis: Dim | Sequence[Dim], use_mask: bool = True
) -> Tensor:
    check_mode(mode, sorted(Backend._AllowedReduceModes))
    r, axes, is_arg = recorder(), axes_of(source.dims), mode.startswith("arg")
    over = find_axes(axes, axis)
    if not over and not is_arg:
        return source
    result = r.emit(
        f"rf.reduce {mode} {{0}} over {{1}} {unmasked(use_mask)} : {{0:type}} -> {{result}}",
        r.value_of(source),
        over,
        axes=without(axes, over),
        dtype=_core.reduce_dtype(mode, source.dtype),
    )
    indexed = over[0].dim if len(over) == 1 else None
    return r.tensor(f"reduce_{mode}", result, sparse_dim=indexed if is_arg else source.sparse_dim)


def moments(
    x: Tensor,
    axis: Dim | Sequence[Dim],
    *,
    use_mask: bool = True,
    correction: Any = 0,
    distributed: bool = False,
    compute_dtype: str | None = None,
) -> tuple[Tensor, Tensor]:
    _refuse_other_workers(distributed)
    is_half = x.dtype in ("float16", "bfloat16")
    dtype = compute_dtype or (
        "float32" if is_half and normalization._moments_float32() else x.dtype
    )
    r, axes, correction = recorder(), axes_of(x.dims), as_operand(correction)
    over = find_axes(axes, axis)
    arguments: list[object] = [r.cast(r.value_of(x), dtype), over]
    corrected = isinstance(correction, Tensor) or correction != 0
    if corrected:
        arguments.append(value_as(correction, "float64" if dtype == "float64" else "float32"))
    syntax = (
        f"rf.moments {{0}} over {{1}} {'correction {2}' * corrected} {unmasked(use_mask)}"
        f" : {{0:type}} {', {2:type}' * corrected} -> {{result}}"
    )
    mean, variance = (TensorValue(without(axes, over), dtype) for _ in range(2))
    r.record(syntax, arguments, [mean, variance])
    return r.tensor("mean", mean), r.tensor("variance", variance)


def softmax(tensor: Tensor, *, axis: Dim, use_mask: bool = True, log: bool = False) -> Tensor:
    r, axes = recorder(), axes_of(tensor.dims)
    value = r.value_of(tensor)
    syntax = f"rf.softmax {'log' * log} {{0}} over {{1}} {unmasked(use_mask)} : {{0:type}}"
    result = r.emit(syntax, value, find_axes(axes, axis), axes=value.axes, dtype=value.dtype)
    return r.tensor("softmax", result, axes=axes, feature_dim=tensor.feature_dim)


def cumsum(source: Tensor, *, spatial_dim: Dim) -> Tensor:
    r, axes = recorder(), axes_of(source.dims)
    value, syntax = r.value_of(source), "rf.cumsum {0} over {1} : {0:type}"
    result = r.emit(syntax, value, find_axes(axes, spatial_dim), axes=value.axes, dtype=value.dtype)
    marks = {"sparse_dim": source.sparse_dim, "feature_dim": source.feature_dim}
    return r.tensor("cumsum", result, axes=axes, **marks)


def softmax_cross_entropy_with_logits(*, logits: Tensor, targets: Tensor, axis: Dim) -> Tensor:
    log_probs = softmax(logits, axis=axis, log=True)
    if targets.sparse_dim is None:
        return -rf.reduce_sum(targets * log_probs, axis=axis)
    if targets.sparse_dim != axis:
        raise CompileError(f'the targets index "{targets.sparse_dim.name}", not "{axis.name}"')
    return -rf.gather(log_probs, indices=targets, axis=axis)


def _outer_axes(shape: Axes) -> Axes:
    """The axes outside of `shape` that its lengths vary over."""
    outer: Axes = ()
    for axis in shape:
        outer += without(recorder().lengths_vary_over(axis.dim), shape + outer)
    return outer


def num_elements_of_shape(
    dims: Dim | Sequence[Dim],
    *,
    use_mask: bool = True,
    device: str | None = None,
    source: Tensor | None = None,
    distributed: bool = False,
) -> Tensor | int:
    _refuse_other_workers(distributed)
    r, shape = recorder(), axes_of(as_dims(dims))
    for axis in shape:
        if source is not None and axis.dim not in source.dims:
            raise CompileError(f'the source {source} lacks the dim "{axis.dim.name}"')
    if all(axis.dim.is_static() for axis in shape):
        size = math.prod(axis.dim.dimension for axis in shape)
        return rf.convert_to_tensor(size, dtype="int64") if distributed else size
    outer = _outer_axes(shape)
    syntax = f"rf.num_elements {{0:bound}} {unmasked(use_mask)} : {{result}}"
    count = r.emit(syntax, shape, axes=outer if use_mask else (), dtype="int64")
    return r.tensor("num_elements", count)


def masked_fraction_of_shape(
    dims: Dim | Sequence[Dim], *, inverse: bool = False, device: str | None = None
) -> Tensor | int:
    r, shape = recorder(), axes_of(as_dims(dims))
    if not any(r.lengths_vary_over(axis.dim) for axis in shape):
        return 1
    syntax = f"rf.masked_fraction {{0:bound}} {'inverse' * inverse} : {{result}}"
    fraction = r.emit(syntax, shape, axes=_outer_axes(shape), dtype="float32")
    return r.tensor("masked_fraction", fraction)
