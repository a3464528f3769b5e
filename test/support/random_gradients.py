"""Random programs whose floats vary smoothly in most places, and have one type."""

import re
from collections.abc import Sequence

import numpy as np

from gradient_text import with_floats
from random_builder import FLOATS, require
from random_program import RandomProgram
from rf_text import Dim, Tensor

MAY_BE_INFINITE = re.compile(r"= rf\.(reduce|moments|scatter|pool|sort|where) ")


class RandomGradients(RandomProgram):
    """Inputs are no round numbers, so a tie is rare unless it is between copies of one element."""

    def __init__(self, seed: int, dtype: str, density: int = 1) -> None:
        self.dtype, self.density = dtype, density
        super().__init__(seed)
        self.text = with_floats(self.text, dtype)
        reads_padding = bool(re.search(r"\bunmasked\b", self.text))
        self.inputs |= self.weights
        for key, values in self.inputs.items():
            if values.dtype.kind == "f":
                is_data = ~np.isnan(values) | reads_padding
                self.inputs[key] = np.where(is_data, self.numbers.normal(size=values.shape), np.nan)

    def take_steps(self, wanted: int) -> None:
        """No step reads an infinity or a NaN, which would make NaN of a gradient of 0."""
        for _ in range(wanted * self.density):
            known = set(self.errors)
            super().take_steps(1)
            for x in [x for x in self.errors if x not in known and x.dtype in FLOATS]:
                line = next(
                    (line for line in self.function.lines if re.search(rf"{x}\b", line)), ""
                )
                if MAY_BE_INFINITE.search(line):
                    is_finite = self.elementwise("activation is_finite", [x], "i1")
                    self.elementwise("where", [is_finite, x, self.constant(0.5, x.dtype)], x.dtype)
                    del self.errors[x]

    def add_random(self) -> None:
        require(self.dtype == "f64")  # The differences would see other numbers.
        super().add_random()

    def add_marker(self) -> None:
        """One that leaves the gradient as it is."""
        x = self.pick(FLOATS)
        result, text = Tensor(self.function.fresh("v"), x.dims, x.dtype), f"watch {x} : {x.type}"
        if self.chance(0.5):
            one, zero = (self.constant(number, x.dtype) for number in (1, 0))
            text = (
                f"scaled_gradient {x} scale {one} shift {zero} {self.over(x.dims)[1]} : "
                f"{x.type}, {one.type}, {zero.type}"
            )
        self.function.lines.append(f"{result} = rf.{text}")
        self.record(result, [x])

    def any_dtype(self) -> str:
        return self.random.choice(["f32"] * 12 + ["i32", "i64", "i1"])

    def input(self, dims: Sequence[Dim], dtype: str, *args, **options) -> Tensor:
        """Has NaN in its padding and nowhere else."""
        tensor = super().input(dims, dtype, *args, **options)
        if dtype in FLOATS:
            values = (self.inputs | self.weights)[tensor.name]
            shape = [self.extents[dim] for dim in tensor.dims]
            inside = (*map(slice, shape), ...)
            values[inside] = np.where(self.validity(tensor.dims, shape), 0, np.nan)
        return tensor

    def bounded(self, x: Tensor) -> Tensor:
        return x if x.dtype in FLOATS else super().bounded(x)

    def record(self, result: Tensor, operands: Sequence[Tensor], rounds: bool = False) -> Tensor:
        """Any op may take any tensor."""
        return super().record(result, operands)

    def op(self, text: str, operands: Sequence[Tensor], dims, dtype: str, rounds=False) -> Tensor:
        # An op that makes floats of integers gives f32 whatever the type of the others is.
        has_floats = any(x.dtype in FLOATS for x in operands[: 1 if "scatter" in text else None])
        require(has_floats or dtype not in FLOATS or text.startswith("cast"))
        if re.match("combine (truediv|floordiv|mod)", text) and operands[1].name in self.inputs:
            divisors = self.inputs[operands[1].name]
            divisors[divisors == 0] = 2
        return super().op(text, operands, dims, dtype, rounds)
