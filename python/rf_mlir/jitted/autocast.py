"""A jitted function follows `torch.autocast` by compiling in the precision "bf16"."""

import dataclasses
from collections.abc import Callable

import returnn.frontend as rf
import torch
from returnn.tensor import Tensor

from ..errors import UnsupportedError
from ..options import Options

_DEVICES = ("cpu", "cuda")
State = tuple[torch.dtype | None, ...]


def autocast_state() -> State:
    """For each device, the dtype to which products are cast, if any."""
    is_on, dtype_of = torch.is_autocast_enabled, torch.get_autocast_dtype
    return tuple([dtype_of(device) if is_on(device) else None for device in _DEVICES])


class Autocast:
    """The state in which a function was called."""

    def __init__(self, device: Callable[[], str]) -> None:
        """`device` tells where its tensors are, once it is traced."""
        self._device, self._state = device, autocast_state()

    def _dtype_in(self, state: State) -> torch.dtype | None:
        return state[_DEVICES.index(self._device())] if any(state) else None

    def adapt(self, options: Options) -> Options:
        if self._dtype_in(self._state) is None or options.precision == "int8":
            return options
        return dataclasses.replace(options, precision="bf16")

    def prepare_factor(self, factor: Tensor) -> Tensor:
        """Eager code may have left an operand of a product in bfloat16, and the other not."""
        if factor.dtype not in ("float32", "bfloat16", "float16"):
            return factor
        dtype = self._dtype_in(self._state)
        if self._dtype_in(autocast_state()) != dtype:
            raise UnsupportedError(
                "a jitted function has one precision, but torch.autocast changes within it; "
                "move that context around the call, and jit the parts one by one"
            )
        if dtype not in (None, torch.bfloat16):
            raise UnsupportedError(
                f"a jitted function follows torch.autocast only to bfloat16, not to {dtype}; "
                'in a config, set torch_amp = "bfloat16"'
            )
        return factor if dtype is None else rf.cast(factor, "float32")
