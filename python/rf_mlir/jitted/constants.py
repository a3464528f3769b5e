"""What Python computes in a trace is a constant. This finds where that would go stale."""

from __future__ import annotations

import pickle
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from ..errors import CompileError, UnsupportedError
from .call import Call


def bytes_of(array: Any) -> bytes:
    if isinstance(array, torch.Tensor):
        flat = array.detach().cpu().resolve_neg().flatten()
        return flat.clone(memory_format=torch.contiguous_format).view(torch.uint8).numpy().tobytes()
    return np.asarray(array).tobytes()


class _Reads(TorchFunctionMode):
    """A PyTorch model within reach is too large to compare, unless the function uses it."""

    def __init__(self, arrays: list[Any], contents: dict[int, bytes]) -> None:
        super().__init__()
        self._positions = {id(array): position for position, array in enumerate(arrays)}
        self._contents = contents
        self.may_draw = False

    def __torch_function__(
        self, func: Callable[..., object], types: object, args: Any = (), kwargs: Any = None
    ) -> object:
        op = getattr(torch.ops.aten, func.__name__, None)
        for overload in op.overloads() if hasattr(op, "overloads") and op else ():
            self.may_draw |= torch.Tag.nondeterministic_seeded in getattr(op, overload).tags
        for value in tree_leaves((args, kwargs)):
            position = self._positions.get(id(value))
            if position is not None and position not in self._contents:
                self._contents[position] = bytes_of(value)
        return func(*args, **kwargs or {})


def _generator_states(values: Iterable[Any]) -> list[object]:
    states: list[object] = []
    for value in values:
        if isinstance(value, torch.Generator):
            states.append(bytes_of(value.get_state()))
        elif isinstance(value, np.random.RandomState | np.random.Generator):
            states.append(pickle.dumps(value))
        elif value is np.random:
            states.append(pickle.dumps(value.get_state()))
        elif value is random or type(value) is random.Random:
            states.append(value.getstate())
    return states


@contextmanager
def watching_constants(call: Call, contents: dict[int, bytes]) -> Iterator[None]:
    """Fills `contents` with those of the `call.arrays` that the function may have read."""
    for value in call.objects:
        if isinstance(value, Iterator) and type(value).__module__ in ("builtins", "itertools"):
            raise UnsupportedError(
                f"the function can reach a {type(value).__name__}, which compiled code would not "
                "advance; give it a list, or the next element"
            )
    for position, array in enumerate(call.arrays):
        if not isinstance(array, torch.Tensor):
            contents[position] = bytes_of(array)
    # Other threads may use the global generators, so those count only if the function could, too.
    own = call.objects + [random, np.random] * ("random" in call.names)
    shared = [torch.default_generator, *torch.cuda.default_generators]
    own_states, shared_states = _generator_states(own), _generator_states(shared)
    with _Reads(call.arrays, contents) as reads:
        yield
    if any(bytes_of(call.arrays[position]) != before for position, before in contents.items()):
        raise CompileError(
            "the function writes into a raw array that is not its own, which compiled code would "
            "not repeat; return a tensor or assign to a parameter instead"
        )
    has_drawn = reads.may_draw and shared_states != _generator_states(shared)
    if has_drawn or own_states != _generator_states(own):
        raise CompileError(
            "the function draws random numbers from Python, NumPy or PyTorch, which would be the "
            "same in each call; use RF's random functions, or pass the numbers as a tensor"
        )
