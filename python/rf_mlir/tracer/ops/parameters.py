"""Assignments to parameters, and the batch norm that makes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import returnn.frontend as rf
from returnn.tensor import Dim, Tensor

from ...errors import CompileError, UnsupportedError
from ..axes import as_dims, axes_of, without
from ..literals import is_float
from ..raw import Traced
from ..recorder import recorder
from . import gradients


def assign(parameter: rf.Parameter, value: Any) -> None:
    r = recorder()
    # Under `jit`, a parameter joins the trace when it is first read.
    weight = r.parameters.get(id(parameter)) if isinstance(parameter.raw_tensor, Traced) else None
    if weight is None:
        raise UnsupportedError("the assignment to a parameter outside `model` is not supported")
    new = r.cast(r.value_of(_as_tensor(value, parameter)), parameter.dtype)
    axes = axes_of(parameter.dims)
    if extra := without(new.axes, axes):
        name = extra[0].dim.name
        raise CompileError(f"the value has the dim \"{name}\", which '{weight.name}' lacks")
    new = r.transpose(r.expand(new, without(axes, new.axes)), axes)
    is_statistic = parameter.auxiliary and not parameter.trainable
    if is_statistic or not is_float(new.dtype):
        new = r.alias(new, is_constant=True)
    else:
        new = gradients.stand_in(new, weight)
    r.graph.assignments[weight], r.assigned[weight] = new, parameter
    parameter.raw_tensor = r.raw(new)


def assign_add(parameter: rf.Parameter, value: Any) -> None:
    assign(parameter, rf.combine(parameter, "add", _as_tensor(value, parameter)))


def assign_key(parameter: rf.Parameter, axis: Any, key: Any, key_dim: Any, value: Any) -> None:
    if key is None:
        key = axis = key_dim = ()
    elif not isinstance(key, Sequence):
        key, axis, key_dim = [key], [axis], [key_dim]
    value, is_assigned = _as_tensor(value, parameter), rf.convert_to_tensor(True)
    unset = [None] * len(key)
    for entry, dim, entry_dim in zip(key, axis or unset, key_dim or unset, strict=True):
        (dim,) = as_dims(dim or getattr(entry, "sparse_dim", None))
        indices = _indices_of(entry, dim, entry_dim)
        if len(indices.dims) > 1:
            raise UnsupportedError("the assignment at indices with several dims is not supported")
        # For each position of the parameter, the last entry that names it.
        entries = indices.dims[0] if indices.dims else Dim(1, name="key")
        last = rf.scatter(
            rf.range_over_dim(entries),
            indices=indices if indices.dims else rf.expand_dim(indices, entries),
            indices_dim=entries,
            mode="max",
            fill_value=-1,
            out_dim=dim,
        )
        is_assigned &= last >= 0
        if entries in value.dims:
            value = rf.gather(value, indices=last, axis=entries, clip_to_valid=True)
    value = rf.cast(value, parameter.dtype)
    assign(parameter, rf.where(is_assigned, value, parameter))


def _as_tensor(value: Any, parameter: rf.Parameter) -> Tensor:
    if isinstance(value, Tensor):
        return value
    return rf.convert_to_tensor(value, dims=parameter.dims if np.ndim(value) else ())


def _indices_of(key: Any, dim: Dim, key_dim: Dim | None) -> Tensor:
    if isinstance(key, Tensor):
        return key
    try:
        indices = np.arange(dim.dimension, dtype=np.int32)[key]
    except (IndexError, TypeError) as error:
        raise CompileError(f'{key!r} is no key for "{dim.name}": {error}') from None
    return rf.convert_to_tensor(indices, dims=as_dims(key_dim) if indices.ndim else ())


def batch_norm(
    source: Tensor,
    *,
    in_dim: Dim,
    running_mean: rf.Parameter | None,
    running_variance: rf.Parameter | None,
    gamma: Tensor | None,
    beta: Tensor | None,
    epsilon: float,
    momentum: float,
    affine: bool,
    use_mask: bool,
) -> Tensor:
    """RETURNN leaves the unmasked form to the backend. As in PyTorch, it tracks n / (n - 1)."""
    mean, variance = running_mean, running_variance
    if mean is None or rf.get_run_ctx().is_train_flag_enabled(func=rf.BatchNorm.__call__):
        others = [dim for dim in source.dims if dim != in_dim]
        mean, variance = rf.moments(source, others, use_mask=use_mask)
        if running_mean is not None and running_variance is not None:
            count = rf.num_elements_of_shape(others, use_mask=use_mask)
            assign_add(running_mean, (mean - running_mean) * momentum)
            unbiased = variance * count / (count - 1)
            assign_add(running_variance, (unbiased - running_variance) * momentum)
    result = (source - mean) * rf.rsqrt(rf.combine(variance, "add", epsilon))
    result = rf.cast(result * gamma + beta if affine else result, source.dtype)
    result.feature_dim = in_dim
    return result
