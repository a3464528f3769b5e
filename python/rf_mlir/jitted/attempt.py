"""One trace of a call, with the caller's own objects lent to it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from operator import is_
from typing import Any

import returnn.frontend as rf
import torch
from returnn.tensor import Dim, Tensor

from .._core import Source
from ..errors import CompileError, InputError
from ..tracer.axes import Axis, axes_of
from ..tracer.graph import TensorValue
from ..tracer.isolation import DimStates, replaced
from ..tracer.module_paths import call_with_paths
from ..tracer.raw import Traced
from ..tracer.recorder import Recorder
from ..tracer.recording import finish, parse, recording
from ..tracer.signature import as_declared, declare_dims, declare_input, is_supported
from .autocast import Autocast
from .call import Call, is_scalar, requiring_gradients, target_for
from .constants import watching_constants
from .counters import Context
from .derivations import Aliases, Arithmetic
from .holders import Holder, contents, fill
from .results import Builder, Results
from .sizes import Sizes
from .trainable import Trainability

# The slots themselves, also while a trace intercepts the attributes.
_RAW = vars(Tensor)["_raw_tensor"]
_LENGTHS = vars(Dim)["dyn_size_ext"]


@dataclass
class Plan:
    """What a trace assumes. Dims are places in `Call.given`."""

    #: The static dims that stay static.
    static: set[int]
    #: The dims to which the function gives new lengths.
    rebound: set[int] = field(default_factory=set)
    aliases: Aliases = field(default_factory=dict)
    #: Whether the function needs comparisons of the step and the epoch as plain bools.
    fixes_conditions: bool = False
    #: Whether the function needs the step and the epoch as plain integers.
    fixes_counters: bool = False


class Attempt:
    def __init__(self, call: Call, plan: Plan) -> None:
        self.call, self.plan = call, plan
        self.recorder = Recorder()
        self.context = Context(call.context, plan.fixes_conditions, plan.fixes_counters)
        statics = {place for place, dim in enumerate(call.given) if dim.is_static()}
        self.sizes = Sizes(self.recorder, call, statics - plan.static)
        self.arithmetic = Arithmetic(call, plan.aliases)
        self._open_dims = self._find_open_dims()
        self._bases = [dim.get_same_base() for dim in call.given]
        self.rebound: set[int] = set()
        #: The raw tensors of the first inputs, which are the tensors and the parameters.
        self.raws: list[Any] = []
        self.autocast = Autocast(partial(target_for, self.raws))
        self.recorder.prepare_factor = self.autocast.prepare_factor
        #: The program's inputs by name: positions in `Call.tensors`, places of dims, parameters.
        self.tensors: dict[str, int] = {}
        self.dims: dict[str, int] = {}
        self.parameters: dict[str, rf.Parameter] = {}
        #: The input that takes the key of the random numbers, if the function draws any.
        self.random_keys: list[str] = []
        #: By position, the contents of those of `Call.arrays` that are compiled in.
        self.arrays: dict[int, bytes] = {}
        #: The position among the outputs of the new value of a parameter.
        self.assignments: dict[str, int] = {}
        #: The names of the constants whose raw tensors require gradients.
        self.trained_constants: set[str] = set()
        #: Whether gradients are on for the call, or the function turns them on.
        self.tracks_gradients = torch.is_grad_enabled()
        self.trainability = Trainability()
        #: The new contents of `Call.writable()`, by position.
        self.writes: dict[int, Builder] = {}
        #: The dims that the function found by ways that the walk does not follow.
        self.hidden: list[Dim] = []

    def _find_open_dims(self) -> set[int]:
        """The dynamic dims whose lengths the function may give."""
        call = self.call
        axes = {dim: t for t in call.tensors if t.raw_tensor is not None for dim in t.dims}
        known = {
            dim
            for place, (dim, lengths) in enumerate(zip(call.given, call.lengths, strict=True))
            if dim.is_static()
            or (dim in axes and is_scalar(dim))
            or (lengths is not None and (dim in axes or place not in self.plan.rebound))
        }
        for dim in call.given:
            if dim in axes and dim not in known:
                raise InputError(f"the dim \"{dim.name}\" of '{axes[dim].name}' has no lengths")
        return {place for place, dim in enumerate(call.given) if dim not in known}

    @property
    def input_names(self) -> list[str]:
        names = [*self.tensors, *self.parameters, *self.dims]
        return [*names, *self.context.tape.names, *self.random_keys]

    @property
    def requiring(self) -> list[int]:
        return requiring_gradients(self.raws, self.tracks_gradients, self.trainability.flags)

    def trace(self) -> Source:
        call = self.call
        with recording(self.recorder, self.context) as states, ExitStack() as stack:
            stack.enter_context(self.sizes.watching(states))
            stack.enter_context(self.arithmetic.recording(states))
            stack.enter_context(self.context.lending())
            stack.enter_context(self._lent_parameters())
            lent = stack.enter_context(self._lent_tensors())
            holders = call.writable()
            before = [contents(holder) for holder in holders]
            stack.callback(_restore, holders, before)
            try:
                with (
                    self.trainability.watching(self.raws, self._position_of),
                    watching_constants(call, self.arrays),
                ):
                    function = partial(call.function, *call.args, **call.kwargs)
                    returned = call_with_paths(call.objects, function)
            finally:
                self._note_rebound_dims()
            for tensor, raw in zip(call.tensors, lent, strict=True):
                if tensor.raw_tensor is not raw:
                    raise CompileError(
                        f"the function sets the raw_tensor of '{tensor.name}', which is not its "
                        "own; return a new tensor instead"
                    )
            self.tracks_gradients |= self.recorder.has_tracked_gradients
            with torch.set_grad_enabled(self.tracks_gradients):
                self._declare_results(returned, before)
            self._declare_random_key()
            self._note_hidden_dims(states)
            self._prepare_gradients()
            text = finish(self.recorder)
        return parse([text])

    def _add_input(self, tensor: Tensor) -> TensorValue:
        name = f"{tensor.name}#{len(self.recorder.graph.inputs)}"
        return declare_input(self.recorder, name, tensor)

    @contextmanager
    def _lent_tensors(self) -> Iterator[list[Any]]:
        """A tensor of an unsupported dtype, such as a sequence tag, can only be passed on."""
        call, recorder = self.call, self.recorder
        with ExitStack() as stack:
            for position, tensor in enumerate(call.tensors):
                if tensor.raw_tensor is None:
                    continue
                if is_supported(tensor.dtype):
                    value = self._add_input(tensor)
                    self.tensors[value.name] = position
                    self.raws.append(tensor.raw_tensor)
                else:
                    value = TensorValue(axes_of(tensor.dims), tensor.dtype)
                raw = recorder.raw(as_declared(value, tensor))
                stack.enter_context(replaced(tensor, "_raw_tensor", raw))
            self._declare_dims()
            yield [tensor.raw_tensor for tensor in call.tensors]

    def _declare_dims(self) -> None:
        call, graph = self.call, self.recorder.graph
        declare_dims(self.recorder, [(value.name, value.axes) for value in graph.inputs])
        # The widths of the inputs tell these sizes.
        inferred = {value.name for value in graph.dims if not value.per}
        for place, dim in enumerate(call.given):
            if place not in self._open_dims:
                declare_dims(self.recorder, [(f"dim#{place}", (Axis(dim),))])
        for value in graph.dims:
            if value.op is None:
                given = [p for p, dim in enumerate(call.given) if dim == value.axis.dim]
                places = [p for p in given if call.lengths[p] is not None]
                if not places and value.name not in inferred:
                    places = [p for p in given if p in self.sizes.relaxed]
                if places:
                    self.dims[value.name] = places[0]

    @contextmanager
    def _lent_parameters(self) -> Iterator[None]:
        """Makes a parameter an input when it is first read, wherever the function finds it."""
        with ExitStack() as stack:

            def read(parameter: rf.Parameter) -> Any:
                raw = _RAW.__get__(parameter)
                if raw is not None and not isinstance(raw, Traced):
                    stack.callback(_RAW.__set__, parameter, raw)
                    self.raws.append(raw)
                    _RAW.__set__(parameter, self._declare_parameter(parameter))
                return _RAW.__get__(parameter)

            def write(parameter: rf.Parameter, raw: Any) -> None:
                is_new = not hasattr(parameter, "_trainable")
                if not is_new and read(parameter) is not None:
                    weight = self.recorder.parameters[id(parameter)]
                    assigned = self.recorder.graph.assignments.get(weight, weight)
                    if not isinstance(raw, Traced) or raw.value is not assigned:
                        raise CompileError("cannot set a parameter's raw_tensor; use its assign")
                _RAW.__set__(parameter, raw)

            for name in ("_raw_tensor", "raw_tensor", "placeholder"):
                stack.enter_context(replaced(rf.Parameter, name, property(read, write)))
            yield

    def _declare_parameter(self, parameter: rf.Parameter) -> Traced:
        for dim in parameter.dims:
            self.sizes.read |= self.sizes.sources(dim)
        value = self.recorder.parameters[id(parameter)] = self._add_input(parameter)
        self.parameters[value.name] = parameter
        return self.recorder.raw(value)

    def _position_of(self, parameter: rf.Parameter) -> int:
        self.recorder.value_of(parameter)  # The first read makes it an input.
        return self.input_names.index(self.recorder.parameters[id(parameter)].name)

    def _note_rebound_dims(self) -> None:
        for place, dim in enumerate(self.call.given):
            if self.call.lengths[place] is not None and place not in self._open_dims:
                lengths = _LENGTHS.__get__(dim) if dim.is_dynamic() else None
                raw = None if lengths is None else lengths.raw_tensor
                if isinstance(raw, Traced) and not _is_size(raw.value):
                    self.rebound.add(place)

    def _declare_results(self, returned: object, before: list[list[Any]]) -> None:
        recorder = self.recorder
        self.results = results = Results(recorder, self.arithmetic, self.sizes, self._open_dims)
        results.complete_open_dims()
        results.repeat_declarations(self._bases)
        self.returned = results.build(returned)
        self.marked = results.build_all([self.context.outputs.data, self.context.losses])
        for position, holder in enumerate(self.call.writable()):
            if not _is_unchanged(holder, before[position]):
                self.writes[position] = results.build_all(contents(holder))
        for name, parameter in self.parameters.items():
            if recorder.graph.assignments.pop(recorder.parameters[id(parameter)], None):
                self.assignments[name] = results.output(parameter)
        if not recorder.graph.outputs:  # The compiler knows a program by its tensors.
            results.output(rf.zeros([], dtype="int32"))

    def _declare_random_key(self) -> None:
        """As a weight, it would start each compilation of each function at the same numbers."""
        graph, key = self.recorder.graph, self.recorder.random_state
        if key is not None:
            key.weight = None
            graph.inputs.append(key)
            graph.assignments.pop(key, None)
            self.random_keys.append(key.name)

    def _prepare_gradients(self) -> None:
        constants = list(self.recorder.captured.values())
        weights = [value.weight for value in constants]
        requiring = requiring_gradients(weights, self.tracks_gradients, {})
        self.trained_constants = {constants[position].name for position in requiring}
        if requiring or self.requiring:
            self.recorder.graph.is_differentiated = True
            for value in constants:  # A backward pass may be compiled much later.
                value.weight = torch.as_tensor(value.weight).detach().clone()

    def _note_hidden_dims(self, states: DimStates) -> None:
        for dim, fields in list(states.saved.values()):
            is_known = id(dim) in self.call.fixed or self.sizes.place_of(dim) is not None
            if fields is not None and not is_known:
                self.hidden.append(dim)


def _is_size(value: TensorValue) -> bool:
    return value.op is not None and value.op.syntax.startswith("rf.dim_size")


def _is_unchanged(holder: Holder, before: list[Any]) -> bool:
    now = contents(holder)
    return len(now) == len(before) and all(map(is_, now, before))


def _restore(holders: list[Holder], before: list[list[Any]]) -> None:
    for holder, values in zip(holders, before, strict=True):
        if not _is_unchanged(holder, values):
            fill(holder, values)
