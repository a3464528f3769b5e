"""Ops that ask for gradients or change them."""

import sys
from contextlib import AbstractContextManager
from typing import Any

from returnn.tensor import Dim, Tensor

from ...errors import CompileError, UnsupportedError
from ..axes import Axis, align, axes_of, find_axes
from ..graph import GRADIENT, TensorValue, fields
from ..isolation import replaced
from ..literals import is_float
from ..raw import Traced
from ..recorder import recorder
from .creation import as_operand, value_as
from .elementwise import combine_values


def _with_value(x: Tensor, value: TensorValue) -> Tensor:
    result = x.copy_template()
    result.raw_tensor = x.raw_tensor.with_value(value)
    return result


def copy(x: Tensor) -> Tensor:
    return _with_value(x, recorder().alias(x.raw_tensor.value))


def stop_gradient(x: Tensor) -> Tensor:
    return _with_value(x, recorder().alias(x.raw_tensor.value, is_constant=True))


def stop_gradient_scope() -> AbstractContextManager[object]:
    """As in eager code, `torch.enable_grad` can lift it."""
    torch = sys.modules.get("torch")
    return torch.no_grad() if torch else replaced(recorder(), "stops_gradients", True)


def scaled_gradient(
    x: Tensor,
    scale: Any = 1.0,
    shift: Any = None,
    scale_shift_by_sum_over_axis: Dim | None = None,
) -> Tensor:
    if not is_float(x.dtype):
        return copy(x)
    r, axes = recorder(), axes_of(x.dims)
    dtype = "float64" if x.dtype == "float64" else "float32"

    def factor(operand: Any) -> TensorValue:
        operand = as_operand(operand)
        if isinstance(operand, Tensor) and operand.dims:
            return r.cast(r.value_of(operand, align(operand.dims, axes)), dtype)
        return value_as(operand, dtype)

    arguments: list[object] = [factor(scale)]
    syntax, types = "rf.scaled_gradient {0} scale {1}", "{0:type}, {1:type}"
    if shift is not None:
        arguments.append(factor(shift))
        syntax, types = syntax + " shift {2}", types + ", {2:type}"
        if scale_shift_by_sum_over_axis is not None:
            arguments.append(find_axes(axes, scale_shift_by_sum_over_axis))
            syntax += " over {3}"
    result = x.copy_template()
    value = r.mark(f"{syntax} : {types}", r.value_of(x), *arguments)
    result.raw_tensor = r.raw(value).with_layout(axes)
    return result


def only_where(condition: TensorValue, x: TensorValue) -> TensorValue:
    """`x`, which gets a gradient only where the condition holds, even if that is not finite."""
    syntax = "rf.where {1}, {0}, {2} : {1:type}, {0:type}, {2:type} -> {result}"
    return recorder().mark(syntax, x, condition, recorder().alias(x, is_constant=True))


def stand_in(value: TensorValue, weight: TensorValue) -> TensorValue:
    """`value`, whose gradient goes to `weight` instead, as that of an assigned parameter does."""
    r = recorder()
    start, fixed = len(r.graph.ops), r.alias(value, is_constant=True)
    syntax = "rf.activation is_finite {0} : {0:type} -> {result}"
    is_finite = r.emit(syntax, weight, axes=weight.axes, dtype="bool")
    syntax = "rf.where {0}, {1}, {2} : {0:type}, {1:type}, {2:type} -> {result}"
    operands = is_finite, weight, r.constant(0, weight.dtype)
    finite = r.emit(syntax, *operands, axes=weight.axes, dtype=weight.dtype)
    zero = combine_values("sub", finite, r.alias(finite, is_constant=True))
    result = r.mark("rf.combine add {0}, {1} : {0:type}, {1:type} -> {result}", fixed, zero)
    for op in r.graph.ops[start:]:  # A parameter keeps its gradient under `torch.no_grad`.
        op.is_constant = False
    return result


def set_requires_gradient(x: Tensor) -> None:
    """A computed tensor starts anew here, with its copies, as equal constants share a value."""
    raw = x.raw_tensor
    if not is_float(x.dtype):
        raise CompileError(f"only floats have gradients, not {x.dtype}")
    if raw.value.op and id(x) not in recorder().parameters:
        raw.value = recorder().alias(raw.value, is_constant=False)


def gradient(y: Tensor, x: Tensor) -> Tensor:
    """Of the sum of `y`. It counts all uses of the raw tensor of `x`, under any dims."""
    r = recorder()
    output, raw = r.value_of(y), x.raw_tensor if isinstance(x, Tensor) else None
    if not isinstance(raw, Traced) or raw.graph is not r.graph:
        raise CompileError(f"{x} is not an input, a parameter or a tensor of this program")
    for tensor in (y, x):
        if not is_float(tensor.dtype):
            raise CompileError(f"only floats have gradients, not {tensor.dtype}")
    if output.op and output.op.is_constant:
        raise CompileError(
            f"'{y.name}' has no gradient, since it comes from stop_gradient, its scope or "
            "torch.no_grad(); compute it under torch.enable_grad()"
        )
    source = r.parameters.get(id(x), raw.value)
    if source.op and not source.op.arguments:
        raise CompileError(f"call rf.set_requires_gradient on the constant '{x.name}' first")
    sizes = zip(raw.layout, raw.known_shape, strict=True)
    if any(not isinstance(entry, Axis) and size != 1 for entry, size in sizes):
        raise UnsupportedError(
            "the gradient with respect to a tensor that a copy_* method has broadcast is not "
            "supported; use rf.expand_dim"
        )
    r.scopes.check(source)
    source.is_watched = bool(source.op or source.region)
    result = x.copy_template(name="gradient")
    result.raw_tensor = raw.with_value(_differentiate(output, source))
    return result


def _differentiate(output: TensorValue, source: TensorValue) -> TensorValue:
    """The gradients of one output for all inputs and parameters share an op, and so its sweep."""
    r, result = recorder(), TensorValue(source.axes, source.dtype)
    # A computed source might depend on the results of that op.
    key = output, r.scopes.current, r.makes_constants(), source if source.is_watched else None
    if key not in r.gradients:
        r.gradients[key] = r.record("", [output], [])
    op = result.op = r.gradients[key]
    op.arguments, result.region = (*op.arguments, source), op.region
    op.results.append(result)
    op.syntax = f"{GRADIENT} {{0}} wrt {fields(1, len(op.results))[0]} : {{0:type}} -> {{results}}"
    return result
