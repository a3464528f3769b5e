"""Traces forward steps into the functions of one module, which share the weights of one model."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

import returnn.frontend as rf
from returnn.tensor import TensorDict

from ..errors import CompileError
from . import signature
from .graph import MAIN, Graph
from .isolation import traced_model
from .module_paths import call_with_paths
from .printer import Text
from .recorder import Recorder
from .recording import finish, recording
from .weights import WeightNames

Step = Callable[..., object]


@dataclass
class Entry:
    forward_step: Step
    extern_data: TensorDict
    context: rf.RunCtx = field(default_factory=lambda: rf.RunCtx(stage="forward_step"))

    def __post_init__(self) -> None:
        if not callable(self.forward_step):
            kind = type(self.forward_step).__name__
            raise TypeError(f"forward_step must be a function, not {kind}")
        if not isinstance(self.extern_data, TensorDict):
            kind = type(self.extern_data).__name__
            raise TypeError(f"extern_data must be a TensorDict, not {kind}")
        # RETURNN gives a forward step no training targets either.
        templates, self.extern_data = self.extern_data.data, TensorDict()
        self.extern_data.data = {k: t for k, t in templates.items() if t.available_for_inference}


def entries_of(
    steps: Step | Mapping[str, Step], extern_data: TensorDict | Mapping[str, TensorDict]
) -> dict[str, Entry]:
    """From the arguments of `rf_mlir.export`."""
    if not isinstance(steps, Mapping):
        return {MAIN: Entry(steps, extern_data)}
    if not isinstance(extern_data, Mapping):
        extern_data = dict.fromkeys(steps, extern_data)
    if extern_data.keys() != steps.keys():
        raise ValueError(
            f"extern_data has the keys {list(extern_data)}, but the entry points are {list(steps)}"
        )
    return {name: Entry(step, extern_data[name]) for name, step in steps.items()}


def trace_entries(
    entries: Mapping[str, Entry], model: rf.Module | None, *, inlines_constants: bool = False
) -> list[Text]:
    if model is not None and not isinstance(model, rf.Module):
        raise TypeError(f"model must be an rf.Module, not {type(model).__name__}")
    if not entries:
        raise ValueError("there is no entry point")
    for name in entries:
        if not isinstance(name, str) or not name:
            raise ValueError(f"an entry point needs a text as its name, not {name!r}")
    names = WeightNames(key for entry in entries.values() for key in entry.extern_data.data)
    functions = []
    for position, (name, entry) in enumerate(entries.items()):
        recorder = Recorder(Graph(name, position), names)
        recorder.inlines_constants = inlines_constants
        try:
            functions.append(_trace_function(recorder, entry, model))
        except Exception as error:
            if len(entries) > 1:
                error.add_note(f"in the entry point {name!r}")
            raise
    return functions


def _trace_function(recorder: Recorder, entry: Entry, model: rf.Module | None) -> Text:
    with recording(recorder, entry.context), ExitStack() as stack:
        signature.declare_inputs(recorder, entry.extern_data)
        if model is not None:
            stack.enter_context(traced_model(recorder, model))
        inputs = signature.traced_inputs(recorder, entry.extern_data)
        call_with_paths([model], partial(entry.forward_step, model=model, extern_data=inputs))
        if not entry.context.outputs.data:
            raise CompileError("forward_step made no call of rf.get_run_ctx().mark_as_output")
        for name, tensor in entry.context.outputs.data.items():
            signature.declare_output(recorder, name, tensor)
        return finish(recorder)
