"""The names of the weights, which all functions of one file share."""

import itertools
from collections.abc import Iterable
from typing import Any


class WeightNames:
    def __init__(self, inputs: Iterable[str] = ()) -> None:
        """`inputs` has the names of the inputs of all functions."""
        self._inputs, self._numbers = set(inputs), itertools.count()
        # By the id of a raw tensor, which the entry keeps alive.
        self._constants: dict[int, tuple[Any, str]] = {}

    def of_parameter(self, name: str) -> str:
        return f"parameter:{name}" if name in self._inputs else name

    def of_constant(self, raw: Any) -> str:
        if id(raw) not in self._constants:
            self._constants[id(raw)] = raw, f"constant:{next(self._numbers)}"
        return self._constants[id(raw)][1]
