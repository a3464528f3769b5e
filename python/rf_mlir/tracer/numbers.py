"""Python numbers that a program takes as inputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import returnn.frontend as rf
from returnn.tensor import Tensor

from .graph import TensorValue
from .recorder import recorder

WIDE_DTYPES = {bool: "bool", int: "int64", float: "float64"}


class RunTimeNumber(Tensor):
    """To RETURNN, the tensor that `rf.convert_to_tensor` makes of a number.

    In the tracer's ops it takes the dtype of the other operand, as the number would.
    """

    def __init__(self, name: str, kind: type[bool | int | float]) -> None:
        r = recorder()
        #: The Python type, and the input with all its digits.
        self.kind, self.wide = kind, TensorValue((), WIDE_DTYPES[kind], name=name)
        r.graph.inputs.append(self.wide)
        defaults = {int: rf.get_default_int_dtype(), float: rf.get_default_float_dtype()}
        with r.scopes.hoisting():
            value = r.cast(self.wide, defaults.get(kind, "bool"))
        super().__init__(name, (), value.dtype, raw_tensor=r.raw(value))

    def map(self, function: Callable[[Any], Any]) -> RunTimeNumber:
        """The number that Python computes from this one, before each call."""
        raise NotImplementedError
