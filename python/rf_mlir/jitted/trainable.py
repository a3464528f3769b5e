"""Functions that ask which parameters are trained, or that freeze and unfreeze them.

Such a change is made before the program runs, so it holds for the whole call.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import returnn.frontend as rf
from returnn.tensor import Tensor

from ..errors import UnsupportedError
from ..tracer.isolation import clone, redirected, replaced
from ..tracer.literals import is_int
from ..tracer.recorder import recorder
from .counters import Counted

_set_requires_gradient = clone(rf.set_requires_gradient)

#: By id, parameters with values of their `trainable`.
_Attributes = dict[int, tuple["weakref.ref[rf.Parameter]", bool | None]]


class Trainability:
    def __init__(self) -> None:
        self._read: _Attributes = {}
        self._written: _Attributes = {}
        #: By position among the inputs, the new values of `requires_grad`.
        self.flags: dict[int, bool] = {}
        # The inputs that are unfrozen after a use, which is right only if they were not frozen.
        self._unfrozen_late: set[int] = set()

    @contextmanager
    def watching(
        self, raws: list[Any], position_of: Callable[[rf.Parameter], int]
    ) -> Iterator[None]:
        """`position_of` makes a parameter one of the inputs, whose raw tensors are `raws`."""
        flags: dict[int, tuple[rf.Parameter, bool]] = {}

        def require(parameter: rf.Parameter, flag: bool) -> None:
            r, key = recorder(), id(parameter)
            if r.scopes.current:
                raise UnsupportedError(
                    f"freezing or unfreezing '{parameter.name}' in a loop or a branch is not "
                    "supported"
                )
            if flag and key in r.parameters:
                position = position_of(parameter)
                if not (flags[key][1] if key in flags else raws[position].requires_grad):
                    raise UnsupportedError(
                        f"unfreezing '{parameter.name}' after its use is not supported; do that "
                        "first, and put rf.stop_gradient around the uses that should not count"
                    )
                if key not in flags:
                    self._unfrozen_late.add(position)
            flags[key] = parameter, flag

        def read(parameter: rf.Parameter) -> bool | None:
            key = id(parameter)
            if key in self._written:
                return self._written[key][1]
            self._read[key] = weakref.ref(parameter), parameter._trainable
            return self._read[key][1]

        def write(parameter: rf.Parameter, value: Any) -> None:
            value = value.settle() if isinstance(value, Counted) else value
            default = not parameter.auxiliary and not is_int(parameter.dtype)
            require(parameter, default if value is None else bool(value))
            self._written[id(parameter)] = weakref.ref(parameter), value

        def set_requires_gradient(source: Tensor) -> None:
            if isinstance(source, rf.Parameter):
                require(source, True)
            _set_requires_gradient(source)

        with (
            replaced(rf.Parameter, "trainable", property(read, write)),
            redirected(rf.set_requires_gradient, set_requires_gradient),
        ):
            yield
        self.flags = {position_of(parameter): flag for parameter, flag in flags.values()}

    def has_same_attributes(self) -> bool:
        for reference, value in self._read.values():
            if (parameter := reference()) is None or parameter._trainable != value:
                return False
        return True

    def holds(self, inputs: list[Any]) -> bool:
        """Whether the function would do the same in this call."""
        late = (inputs[position].requires_grad for position in self._unfrozen_late)
        return self.has_same_attributes() and all(late)

    @contextmanager
    def applied(self, inputs: list[Any]) -> Iterator[None]:
        """Makes the changes around a run. They stay unless it fails."""
        before = {position: inputs[position].requires_grad for position in self.flags}
        try:
            for position, flag in self.flags.items():
                inputs[position].requires_grad = flag
            yield
        except BaseException:
            for position, flag in before.items():
                inputs[position].requires_grad = flag
            raise
        for reference, value in self._written.values():
            if (parameter := reference()) is not None:
                parameter._trainable = value
