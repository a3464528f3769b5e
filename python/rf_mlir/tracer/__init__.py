"""Runs an RF program on a backend that records its ops, and hands them to the compiler as text."""

from returnn.frontend import Module
from returnn.tensor import TensorDict

from .._core import Source
from .entries import Entry, Step, trace_entries
from .graph import MAIN
from .recording import parse


def trace(forward_step: Step, model: Module | None, extern_data: TensorDict) -> Source:
    """The verified program, with its weights."""
    return parse(trace_entries({MAIN: Entry(forward_step, extern_data)}, model))
