"""The inputs and outputs of a traced program, and the checks on its dims."""

from collections.abc import Hashable

from returnn.tensor import Dim, Tensor, TensorDict

from .. import _core
from ..errors import CompileError, UnsupportedError
from .axes import Axes, Axis, axes_of
from .carried import detach
from .graph import (
    COMPLEX_PARTS,
    REAL_DTYPES,
    ComplexValue,
    DimValue,
    Region,
    TensorValue,
    Value,
    innermost,
)
from .ops.signal import as_output
from .printer import first_dim_values, identity
from .recorder import Recorder


def declare_inputs(recorder: Recorder, templates: TensorDict) -> None:
    """Makes the tensors of `templates` and their dynamic dims the arguments of the program."""
    for key, template in templates.data.items():
        if is_supported(template.dtype):
            declare_input(recorder, key, template)
    declare_dims(recorder, [(value.name, value.axes) for value in recorder.graph.inputs])


def declare_input(recorder: Recorder, name: str, template: Tensor) -> TensorValue:
    axes = axes_of(template.dims) + (Axis(COMPLEX_PARTS),) * (template.dtype in REAL_DTYPES)
    dtype = REAL_DTYPES.get(template.dtype, template.dtype)
    recorder.graph.inputs.append(TensorValue(axes, dtype, template.sparse_dim, name=name))
    return recorder.graph.inputs[-1]


def as_declared(value: TensorValue, template: Tensor) -> TensorValue:
    """What the traced function gets for an input."""
    if template.dtype == value.dtype:
        return value
    return ComplexValue(value.axes[:-1], template.dtype, parts=value)


def declare_dims(recorder: Recorder, pending: list[tuple[str, Axes]]) -> None:
    """A dim is named after its first axis under one of these keys, or else in another's lengths."""
    for key, axes in pending:
        for position, axis in enumerate(axes):
            is_known = any(v.axis.dim is axis.dim and v.axis == axis for v in recorder.graph.dims)
            if axis.dim.is_dynamic() and not is_known:
                name, per = f"{key}:size{position}", _lengths_vary_over(axis.dim, axes, key)
                recorder.add_dim(DimValue(axis, per, name=name))
                pending.append((name, per))


def is_supported(dtype: str) -> bool:
    try:
        _core.element_type(REAL_DTYPES.get(dtype, dtype))
    except UnsupportedError:
        return False
    return True


def _lengths_vary_over(dim: Dim, axes: Axes, key: str) -> Axes:
    if dim.dyn_size_ext is not None:
        return axes_of(dim.dyn_size_ext.dims)
    if dim.is_batch_dim():
        return ()
    # As in a RETURNN config, where `Dim(None)` has one length per sequence.
    batch = tuple(axis for axis in axes if axis.dim.is_batch_dim())
    if not batch:
        raise CompileError(
            f"the dim \"{dim.name}\" of the input '{key}' does not say what its lengths vary over; "
            "make it from a template, as in Dim(Tensor(name, [batch_dim], 'int32'))"
        )
    return batch


def traced_inputs(recorder: Recorder, templates: TensorDict) -> TensorDict:
    """An entry of an unsupported dtype, such as a sequence tag, is an error only if it is used."""
    values = {value.name: value for value in recorder.graph.inputs}
    inputs = templates.copy_template()
    for key, tensor in inputs.data.items():
        value = values.get(key) or TensorValue(axes_of(tensor.dims), tensor.dtype)
        tensor.raw_tensor = recorder.raw(as_declared(value, tensor))
    return inputs


def declare_output(recorder: Recorder, name: str, tensor: Tensor) -> None:
    tensor = as_output(tensor)
    value, axes = recorder.value_of(tensor), axes_of(tensor.dims)
    if value.axes != axes:
        location = value.op.location if value.op else None
        result = TensorValue(axes, value.dtype, tensor.sparse_dim)
        op = recorder.record("rf.transpose {0} : {0:type} -> {result}", [value], [result])
        op.location = location or op.location
        value = result
    recorder.graph.outputs[name] = value


def check_equal_dims(recorder: Recorder) -> None:
    """Refuses runs in which dims that RETURNN holds equal get different lengths.

    The runtime compares the lengths of inputs. This covers those that the program computes.
    """
    graph = recorder.graph
    for op in list(graph.ops):  # A dim may have got its sizes after its first use.
        for result in op.results:
            for axis in result.axes if isinstance(result, TensorValue) else ():
                recorder.define(axis)
    first, seen = first_dim_values(graph), set[Hashable]()
    for value in list(graph.dims):
        key = identity(value.axis)
        if not (value.op or value.region) or (recipe := (key, _recipe(value))) in seen:
            continue
        seen.add(recipe)
        if value is not first[key]:
            start, source = len(graph.ops), value.op or value.region
            assert source
            with recorder.scopes.inside(innermost([first[key].region, value.region])):
                if isinstance(source, Region):
                    detach(recorder, value, source.arguments)
                elif source.bodies:
                    detach(recorder, value, source.results)
                _assert_equal(recorder, first[key], value)
            for op in graph.ops[start:]:
                op.location = source.location


def _recipe(value: DimValue) -> Hashable:
    if not (op := value.op) or op.bodies:
        return value
    return op.syntax, *(identity(a) if isinstance(a, Axis) else a for a in op.arguments)


def _assert_equal(recorder: Recorder, first: DimValue, second: DimValue) -> None:
    def sizes(value: DimValue) -> Value:
        syntax = "rf.dim_size {0} : {0:type} -> {result}"
        return recorder.emit(syntax, value, axes=value.per, dtype="int64")

    axes = first.per + tuple(axis for axis in second.per if axis not in first.per)
    syntax = "rf.compare equal {0}, {1} : {0:type}, {1:type} -> {result}"
    same = recorder.emit(syntax, sizes(first), sizes(second), axes=axes, dtype="bool")
    syntax = "rf.reduce all {0} over {1} : {0:type} -> {result}"
    all_same = recorder.emit(syntax, same, axes, axes=(), dtype="bool")
    names = f'"{first.axis.dim.name}" and "{second.axis.dim.name}"'
    message = f"the dims {names} count as equal, but their lengths differ"
    recorder.require(all_same, message)
