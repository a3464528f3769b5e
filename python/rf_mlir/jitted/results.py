"""Turns what a trace returned into a recipe, which builds the same from each run's outputs."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np
import returnn.frontend as rf
import torch
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Dim, Tensor

from ..errors import CompileError, UnsupportedError
from ..tracer.axes import Axis, axes_of
from ..tracer.graph import TensorValue
from ..tracer.ops.arrays import Array
from ..tracer.ops.signal import as_output
from ..tracer.raw import Traced
from ..tracer.recorder import Recorder, no_lengths
from ..tracer.signature import declare_output, is_supported
from .call import Call
from .counters import Counted
from .derivations import Arithmetic, Derived, Evaluation, Expression, Given, Made
from .holders import COLLECTIONS, attributes, contents, fill
from .sizes import Sizes
from .walk import Same, is_plain_record


class Run(Evaluation):
    """One call of a variant."""

    def __init__(self, call: Call) -> None:
        super().__init__(call.given)
        self.call = call
        self.outputs: Sequence[Any] = ()
        #: What each of `Results.steps` gave.
        self.values: list[Any] = []


# No builder may refer to the trace or to the objects of its call, which it would keep alive.
Builder = Callable[[Run], Any]


def _constant(value: object) -> Builder:
    """The caller may write into an array, so each call gets its own."""
    if isinstance(value, torch.Tensor):
        return lambda run: value.clone()
    if isinstance(value, np.ndarray):
        return lambda run: value.copy()
    return lambda run: value


class Results:
    """Declares the outputs of a trace. `open_dims` are the given ones that came without lengths."""

    def __init__(
        self, recorder: Recorder, arithmetic: Arithmetic, sizes: Sizes, open_dims: set[int]
    ) -> None:
        self.recorder, self.arithmetic, self.sizes = recorder, arithmetic, sizes
        self.call, self.open_dims = arithmetic.call, open_dims
        #: What makes the dims and the containers of the results, each once and in this order.
        self.steps: list[Builder] = []
        self._steps_by_id: dict[int, tuple[int, object]] = {}
        self._made: set[Made] = set()
        self._positions = {id(value): i for i, value in enumerate(self.call.objects)}
        #: The tensors that the caller gets, with their positions among the outputs.
        self.exposed: list[tuple[Tensor, int]] = []
        self._outputs: dict[TensorValue, int] = {}
        self._expressions: list[tuple[Dim, Expression]] = []

    def build(self, value: Any) -> Builder:
        if (position := self._positions.get(id(value))) is not None:
            return lambda run: run.call.objects[position]
        if isinstance(value, Counted):
            tape, place = value.tape, value.place
            return lambda run: tape.evaluate(run.call.context)[place]
        if isinstance(value, Tensor) and not isinstance(value, rf.Parameter):
            return self._tensor(value)
        if isinstance(value, TensorArray) and isinstance(value._backend_tensor_array, Array):
            return self._tensor_array(value._backend_tensor_array)
        if isinstance(value, Traced):
            raise CompileError("the function returns a raw_tensor; return its Tensor instead")
        if isinstance(value, tuple | frozenset):
            make, parts = getattr(type(value), "_make", type(value)), self.build_all(value)
            return lambda run: make(parts(run))
        if isinstance(value, (Dim, dict, *COLLECTIONS)) or is_plain_record(value):
            step = self._step_of(value)
            return lambda run: run.values[step]
        is_closure = isinstance(value, FunctionType) and value.__closure__
        if is_closure or isinstance(value, Iterator | MethodType | partial):
            raise UnsupportedError(
                f"a {type(value).__name__} that the function makes is not supported as a result, "
                "as it would keep the values of the trace; return tensors or containers instead"
            )
        return _constant(value)

    def build_all(self, values: Any) -> Builder:
        builders = [self.build(value) for value in values]
        return lambda run: [builder(run) for builder in builders]

    def _collection(self, value: Any) -> Builder:
        kind = type(value)
        if (kind is dict or issubclass(kind, rf.State)) and all(type(key) is str for key in value):
            keys, values = tuple(value), self.build_all(value.values())

            def build_dict(run: Run) -> object:
                result = dict.__new__(kind)
                result.update(zip(keys, values(run), strict=True))
                return result

            return build_dict
        parts, empty = self.build_all(contents(value)), copy.copy(value)
        empty.clear()

        def build(run: Run) -> object:
            result = copy.copy(empty)
            fill(result, parts(run))
            return result

        return build

    def _record(self, value: object) -> Builder:
        kind, parts = type(value), [self.build_all(contents(h)) for h in attributes(value)]

        def build(run: Run) -> object:
            result = object.__new__(kind) if kind.__new__ is object.__new__ else kind.__new__(kind)
            for holder, part in zip(attributes(result), parts, strict=True):
                fill(holder, part(run))
            return result

        return build

    def _tensor_array(self, array: Array) -> Builder:
        if array.stored != array.latest:
            raise UnsupportedError(
                "a TensorArray whose elements have different dims is not supported as a result; "
                "return its stack() instead"
            )
        elements, count = self.build(array.elements), self.build(array.count)
        return lambda run: TensorArray.unstack(elements(run), axis=count(run))

    def _tensor(self, tensor: Tensor) -> Builder:
        raw, steps = self._raw(tensor), [self._step_of(dim) for dim in tensor.dims]
        sparse_dim = self.build(tensor.sparse_dim)
        name, dtype, feature_axis = tensor.name, tensor.dtype, tensor.feature_dim_axis
        # Only the old kind of tensor, as in `extern_data = {"data": {"dim": 80}}`, has a time axis.
        if (time_axis := tensor.time_dim_axis) is not None:
            return lambda run: Tensor(
                name,
                [run.values[step] for step in steps],
                dtype,
                sparse_dim=sparse_dim(run),
                feature_dim_axis=feature_axis,
                raw_tensor=raw(run),
                version=1,
                time_dim_axis=time_axis,
            )

        def build(run: Run) -> Tensor:
            # The constructor would repeat the checks of the trace, at several times the cost.
            result = object.__new__(Tensor)
            result.name, result.dtype, result.version, result._extra = name, dtype, 2, None
            result._dims = tuple(map(run.values.__getitem__, steps))
            result.sparse_dim, result._feature_dim_axis = sparse_dim(run), feature_axis
            result._raw_tensor = raw(run)
            return result

        return build

    def _raw(self, tensor: Tensor) -> Builder:
        raw = tensor.raw_tensor
        if not isinstance(raw, Traced) and (raw is None or not is_supported(tensor.dtype)):
            return _constant(raw)
        for position, given in enumerate(self.call.tensors):
            if given.raw_tensor is raw and isinstance(raw, Traced) and given.dims == tensor.dims:
                return lambda run: run.call.tensors[position].raw_tensor
        number = self.output(tensor)
        self.exposed.append((tensor, number))
        return lambda run: run.outputs[number]

    def output(self, tensor: Tensor) -> int:
        """The position among the program's outputs."""
        tensor = as_output(tensor)
        value, outputs = self.recorder.value_of(tensor), self.recorder.graph.outputs
        is_in_order = value.axes == axes_of(tensor.dims)
        if is_in_order and value in self._outputs:
            return self._outputs[value]
        number = len(outputs)
        declare_output(self.recorder, f"{tensor.name}#{number}", tensor)
        if is_in_order:
            self._outputs[value] = number
        return number

    def _step_of(self, value: Any) -> int:
        if id(value) not in self._steps_by_id:
            make = self._collection if isinstance(value, (dict, *COLLECTIONS)) else self._record
            self.steps.append(self._dim(value) if isinstance(value, Dim) else make(value))
            self._steps_by_id[id(value)] = len(self.steps) - 1, value
        return self._steps_by_id[id(value)][0]

    def _dim(self, dim: Dim) -> Builder:
        expression, priority = self._expression(dim), dim.match_priority
        if isinstance(expression, Same) and expression.value is dim:
            return _constant(dim)
        if isinstance(expression, Given) and self.call.given[expression.place] is dim:
            place = expression.place
            return lambda run: run.given[place]

        def build(run: Run) -> Dim:
            result = run.evaluate(expression)
            if result.match_priority == priority:
                return result
            return result.copy(match_priority=priority)

        return build

    def _expression(self, dim: Dim) -> Expression:
        """Dims that are equal in the trace get one expression, unless both are given."""
        origin = self.arithmetic.origin(dim)
        if isinstance(origin, Given):
            return origin
        for place, given in enumerate(self.call.given):
            if given == dim:
                return Given(place)
        for known, expression in self._expressions:
            if known == dim:
                return expression
        if isinstance(origin, Made):
            origin = self.arithmetic.origin(dim.get_same_base())
        self._expressions.append((dim, origin))
        self._provide(origin)
        return origin

    def _provide(self, expression: Expression) -> None:
        if isinstance(expression, Derived):
            for operand in expression.operands:
                self._provide(operand)
        elif isinstance(expression, Made) and expression not in self._made:
            self._made.add(expression)
            make = self._maker(self.arithmetic.made[expression.number])
            self.steps.append(lambda run: run.made.setdefault(expression.number, make(run)))
        elif isinstance(expression, Same) and expression.value.is_dynamic():
            self._give_lengths(expression.value, expression)

    def _maker(self, dim: Dim) -> Builder:
        """Eager code makes a new dim in each call, too."""
        base = self.arithmetic.origin(dim.get_same_base())
        if dim.get_same_base() is not dim and isinstance(base, Given | Same):
            return lambda run: run.evaluate(base)
        size = self._size(dim)
        properties = {"name": dim.name, "kind": dim.kind, "auto_generated": dim.auto_generated}
        properties = {name: value for name, value in properties.items() if value}
        return lambda run: Dim(size(run), **properties)

    def _size(self, dim: Dim) -> Builder:
        """An integer if the dim is static in eager code, else the lengths."""
        if dim.is_static():
            return _constant(dim.dimension)
        if not self.recorder.define(Axis(dim)):
            raise CompileError(no_lengths(dim))
        lengths, is_static = self._tensor(dim.dyn_size_ext), bool(self.sizes.sources(dim))

        def build(run: Run) -> Tensor | int:
            result = lengths(run)
            result._raw_tensor = result._raw_tensor.cpu()
            return int(result._raw_tensor) if is_static else result

        return build

    def complete_open_dims(self) -> None:
        """Passes on what the function found out about dims that had no lengths."""
        given = self.call.given
        for place in sorted(self.open_dims):
            dim, base = given[place], given[place].get_same_base()
            equal = [p for p, d in enumerate(given) if d == dim and p not in self.open_dims]
            if equal or id(base) in self.call.fixed:
                self._declare_same(Given(place), Given(equal[0]) if equal else Same(base))
            elif dim.is_static() or self.recorder.define(Axis(dim)):
                self._give_lengths(dim, Given(place))

    def repeat_declarations(self, bases: list[Dim]) -> None:
        """Joins the other dims as the function did. They had these bases before it ran."""
        for place, dim in enumerate(self.call.given):
            base = dim.get_same_base()
            if base is bases[place] or place in self.open_dims:
                continue
            if id(base) in self.call.fixed:
                self._declare_same(Given(place), Same(base))
            elif (other := self.sizes.place_of(base)) is not None and other not in self.open_dims:
                self._declare_same(Given(place), Given(other))

    def _declare_same(self, first: Expression, second: Expression) -> None:
        self.steps.append(lambda run: run.evaluate(first).declare_same_as(run.evaluate(second)))

    def _give_lengths(self, dim: Dim, expression: Expression) -> None:
        build_size = self._size(dim)

        def give(run: Run) -> None:
            target, size = run.evaluate(expression), build_size(run)
            target.reset_raw(only_self=True)
            if isinstance(size, int):
                target.size = target.capacity = size
                target.dyn_size_ext = None
            else:
                target.dyn_size_ext = size
            run.forget_derived_dims()

        self.steps.append(give)
