"""Tensors from numbers, arrays and dims."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import returnn.frontend as rf
from returnn.tensor import Dim, Tensor

from ...errors import CompileError
from ..axes import Axis, as_dims, axes_of
from ..graph import TensorValue
from ..literals import Number, is_int
from ..numbers import RunTimeNumber
from ..raw import Traced
from ..recorder import recorder


def as_operand(operand: Any) -> Tensor | Number:
    """A tensor or a Python number, from anything that RF takes in their place."""
    if isinstance(operand, np.generic):
        operand = operand.item()
    if isinstance(operand, Tensor | Number):
        return operand
    if isinstance(operand, Traced) and not operand.layout:
        return Tensor("scalar", (), operand.value.dtype, raw_tensor=operand)
    if not isinstance(operand, Traced) and getattr(operand, "ndim", None) == 0:
        return rf.convert_to_tensor(operand)
    raise CompileError(f"expected a Tensor or a number, not {type(operand).__name__}")


def value_as(operand: Any, dtype: str) -> TensorValue:
    """A tensor or a number, converted to `dtype`."""
    r, operand = recorder(), as_operand(operand)
    if isinstance(operand, RunTimeNumber):
        return r.cast(operand.wide, dtype)
    if isinstance(operand, Tensor):
        return r.cast(r.value_of(operand), dtype)
    return r.constant(operand, dtype)


def convert_to_tensor(
    value: Any,
    *,
    dims: Sequence[Dim],
    dtype: str,
    sparse_dim: Dim | None = None,
    feature_dim: Dim | None = None,
    device: str | None = None,
    name: str | None = None,
) -> Tensor:
    if isinstance(value, Tensor):
        return value
    r = recorder()
    if isinstance(value, Traced):
        raw = value
    elif isinstance(value, np.generic | Number | complex | str):
        raw = r.raw(value_as(value, dtype))
    else:
        raw = r.capture(value, dims, dtype)
    return Tensor(
        name or "const", dims, dtype, sparse_dim=sparse_dim, feature_dim=feature_dim, raw_tensor=raw
    )


def full(
    dims: Sequence[Dim],
    fill_value: Any,
    *,
    dtype: str,
    device: str | None = None,
    sparse_dim: Dim | None = None,
    feature_dim: Dim | None = None,
    like: object = None,
) -> Tensor:
    r = recorder()
    value = r.expand(value_as(fill_value, dtype), axes_of(as_dims(dims)))
    return r.tensor("full", value, sparse_dim=sparse_dim, feature_dim=feature_dim)


def range_over_dim(dim: Dim, *, dtype: str | None = None, device: str | None = None) -> Tensor:
    r, sizes = recorder(), dim.dyn_size_ext
    chosen = dtype or (rf.get_default_array_index_dtype() if sizes is None else sizes.dtype)
    return r.tensor("range", r.iota(Axis(dim), chosen), sparse_dim=dim if is_int(chosen) else None)
