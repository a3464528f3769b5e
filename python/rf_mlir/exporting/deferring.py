"""Builds a model whose parameters have shapes, but neither memory nor initial values."""

import gc
import weakref
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from typing import Any

import returnn.frontend as rf
from returnn.torch.frontend import TorchBackend

from ..tracer.isolation import replaced


def build_deferred(
    get_model: Callable[[], rf.Module], needs_values: Callable[[rf.Module], list[rf.Parameter]]
) -> rf.Module:
    """Only the parameters from `needs_values` are real, and those that the model does not list.

    The finished model tells which they are, but its constructors may have assigned to them. So it
    is built a second time if there are any.
    """
    with _deferring(real=()) as created:
        model = get_model()
    deferred = {id(parameter.raw_tensor) for parameter in model.parameters()}
    deferred -= {id(parameter.raw_tensor) for parameter in needs_values(model)}

    def find_real() -> set[int]:
        living = ((number, reference()) for number, reference in enumerate(created))
        return {n for n, p in living if p is not None and id(p.raw_tensor) not in deferred}

    if find_real():
        gc.collect()  # The template of a stack of layers is garbage by now.
    if real := find_real():
        with _deferring(real):
            model = get_model()
    return model


@contextmanager
def _deferring(real: Container[int]) -> Iterator[list[weakref.ref[rf.Parameter]]]:
    """Puts new parameters on PyTorch's meta device, unless their numbers are in `real`."""
    created: list[weakref.ref[rf.Parameter]] = []
    create, move = TorchBackend.create_parameter_raw, TorchBackend.parameter_move_to
    initial = rf.Parameter.initial

    def create_raw(parameter: rf.Parameter, *, device: str | None = None) -> Any:
        is_real = len(created) in real
        created.append(weakref.ref(parameter))
        return create(parameter, device=device if is_real else "meta")

    def move_to(parameter: rf.Parameter, *, device: str | None, dtype: str | None) -> None:
        move(parameter, device=None if parameter.raw_tensor.is_meta else device, dtype=dtype)

    def set_initial(parameter: rf.Parameter, value: object) -> None:
        if parameter.raw_tensor.is_meta:
            parameter._initial = value
        else:
            initial.fset(parameter, value)

    with (
        replaced(TorchBackend, "create_parameter_raw", staticmethod(create_raw)),
        replaced(TorchBackend, "parameter_move_to", staticmethod(move_to)),
        replaced(rf.Parameter, "initial", property(initial.fget, set_initial)),
    ):
        yield created
