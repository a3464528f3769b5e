"""Functions of the elements at one position."""

from collections.abc import Sequence
from typing import Any

import returnn.frontend as rf
from returnn.frontend import math_
from returnn.tensor import Dim, Tensor

from ... import _core
from ...errors import CompileError
from ..axes import Axes, align, broadcast, without
from ..graph import TensorValue, fields
from ..literals import Number, fits, is_int, wrap
from ..numbers import RunTimeNumber
from ..raw import Traced
from ..recorder import recorder
from .creation import as_operand

# The short names that only RETURNN's native module knows.
_COMPARE_NAMES = {
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}


def _default_dtype(numbers: Sequence[Number]) -> str:
    if any(isinstance(number, float) for number in numbers):
        return rf.get_default_float_dtype()
    return "bool" if all(isinstance(n, bool) for n in numbers) else rf.get_default_int_dtype()


def _result_axes(operands: Sequence[Tensor | Number], *, allow_outer_product: bool) -> Axes:
    shapes = [operand.dims for operand in operands if isinstance(operand, Tensor)]
    axes = broadcast(shapes or [()])
    if not allow_outer_product and len(axes) > max(map(len, shapes)):
        names = ", ".join(f'"{axis.dim.name}"' for axis in axes)
        raise CompileError(
            f"no operand has all of the dims [{names}]; pass allow_broadcast_all_sources=True"
        )
    return axes


def _split(operands: Sequence[Tensor | Number]) -> tuple[list[Tensor], list[Number]]:
    """The tensors and the numbers. Of a number that may change, only the type is known."""
    known = [o.kind() if isinstance(o, RunTimeNumber) else o for o in operands]
    tensors = [operand for operand in known if isinstance(operand, Tensor)]
    return tensors, [operand for operand in known if not isinstance(operand, Tensor)]


def _value(operand: Tensor | Number, axes: Axes, number_dtype: str) -> TensorValue:
    if isinstance(operand, RunTimeNumber):
        return recorder().cast(operand.wide, number_dtype)
    if isinstance(operand, Tensor):
        return recorder().value_of(operand, align(operand.dims, axes))
    return recorder().constant(operand, number_dtype)


def _apply(op: str, kind: str, values: Sequence[TensorValue], axes: Axes) -> TensorValue:
    _, dtype = _core.elementwise_dtypes(op, kind, [(v.dtype, bool(v.axes)) for v in values])
    names, types = fields(0, len(values))
    # The result is stored like its operand, wherever RETURNN's tensors have the axes.
    axes = next((value.axes for value in values if len(value.axes) == len(axes)), axes)
    syntax = f"rf.{op} {'' if kind == op else kind} {names} : {types} -> {{result}}"
    return recorder().emit(syntax, *values, axes=axes, dtype=dtype)


def combine_values(kind: str, a: TensorValue, b: TensorValue) -> TensorValue:
    return _apply("combine", kind, [a, b], a.axes + without(b.axes, a.axes))


def _promoted(
    op: str, kind: str, operands: Sequence[Tensor | Number], axes: Axes
) -> list[TensorValue]:
    """The operands as values. A Python number changes the dtype only if it is of a higher class."""
    tensors, numbers = _split(operands)
    typed = [(tensor.dtype, bool(tensor.dims) or not axes) for tensor in tensors]
    for number in numbers:
        is_integer = isinstance(number, int) and not isinstance(number, bool)
        typed.append(("int64" if is_integer and tensors else _default_dtype([number]), False))
    dtype, _ = _core.elementwise_dtypes(op, kind, typed)

    if op == "combine" and axes and dtype in ("float16", "bfloat16"):
        dtype = "float32"  # The op computes in that, so the number need not be rounded twice.
    elif is_int(dtype) and op == "compare" and any(isinstance(o, RunTimeNumber) for o in operands):
        return [recorder().cast(_value(operand, axes, "int64"), "int64") for operand in operands]
    elif is_int(dtype) and not all(fits(number, dtype) for number in numbers):
        if op == "compare":
            operands = [rf.cast(o, "int64") if isinstance(o, Tensor) else o for o in operands]
            dtype = "int64"
        elif kind in ("add", "sub", "mul"):
            operands = [wrap(o, dtype) if isinstance(o, int) else o for o in operands]
    return [_value(operand, axes, dtype) for operand in operands]


def _agreed(dims: Sequence[Dim | None]) -> Dim | None:
    """The dim that all who name one agree on."""
    named = [dim for dim in dims if dim is not None]
    return named[0] if named and all(dim == named[0] for dim in named) else None


def _binary(op: str, kind: str, a: Any, b: Any, dim_order: Sequence[Dim] | None) -> Tensor:
    operands = [as_operand(a), as_operand(b)]
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    axes = _result_axes(operands, allow_outer_product=True)
    if dim_order:
        order = list(dim_order)
        axes = tuple(sorted(axes, key=lambda axis: [*order, axis.dim].index(axis.dim)))
    return recorder().tensor(
        kind,
        _apply(op, kind, _promoted(op, kind, operands, axes), axes),
        axes=axes,
        sparse_dim=_agreed([tensor.sparse_dim for tensor in tensors if op == "combine"]),
        feature_dim=_agreed([tensor.feature_dim for tensor in tensors]),
    )


def combine(
    a: Any,
    kind: str,
    b: Any,
    *,
    allow_broadcast_all_sources: bool | None = None,
    dim_order: Sequence[Dim] | None = None,
) -> Tensor:
    return _binary("combine", math_._CombineMap.get(kind, kind), a, b, dim_order)


def compare(
    a: Any,
    kind: str,
    b: Any,
    *,
    allow_broadcast_all_sources: bool | None = None,
    dim_order: Sequence[Dim] | None = None,
) -> Tensor:
    return _binary("compare", (math_._CompareMap | _COMPARE_NAMES).get(kind, kind), a, b, dim_order)


def activation(tensor: Tensor, func: str) -> Tensor:
    value = recorder().value_of(tensor)
    result = _apply("activation", func, [value], value.axes)
    sparse_dim = tensor.sparse_dim if result.dtype == tensor.dtype else None
    return recorder().tensor(
        func,
        result,
        axes=_result_axes([tensor], allow_outer_product=True),
        sparse_dim=sparse_dim,
        feature_dim=tensor.feature_dim,
    )


def cast_raw(raw_tensor: Traced, dtype: str) -> Traced:
    return raw_tensor.with_value(recorder().cast(raw_tensor.value, dtype))


def where(
    cond: Tensor, true_: Any, false_: Any, *, allow_broadcast_all_sources: bool = False
) -> Tensor:
    branches = [as_operand(true_), as_operand(false_)]
    tensors, numbers = _split(branches)
    dtype = tensors[0].dtype if tensors else _default_dtype(numbers)
    axes = _result_axes([*branches, cond], allow_outer_product=allow_broadcast_all_sources)
    values = [_value(cond, axes, "bool"), *(_value(branch, axes, dtype) for branch in branches)]
    return recorder().tensor(
        "where",
        _apply("where", "where", values, axes),
        axes=axes,
        sparse_dim=next((tensor.sparse_dim for tensor in tensors if tensor.sparse_dim), None),
        feature_dim=next((tensor.feature_dim for tensor in tensors if tensor.feature_dim), None),
    )


def clip_by_value(
    x: Tensor,
    clip_value_min: Any,
    clip_value_max: Any,
    *,
    allow_broadcast_all_sources: bool = False,
) -> Tensor:
    operands = [x, as_operand(clip_value_min), as_operand(clip_value_max)]
    axes = _result_axes(operands, allow_outer_product=allow_broadcast_all_sources)
    result = _apply("clip", "clip", _promoted("clip", "clip", operands, axes), axes)
    return recorder().tensor(
        "clip", result, axes=axes, sparse_dim=x.sparse_dim, feature_dim=x.feature_dim
    )
