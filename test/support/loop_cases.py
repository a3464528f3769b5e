"""Cases for `finite_differences` with loops and branches."""

from collections.abc import Callable, Sequence

import numpy as np

from gradient_cases import Cases
from random_loops import Carried, names, types
from rf_text import Dim, Tensor, bound, joined, listed, union, without


class LoopCases(Cases):
    def count(self, *values: int) -> Tensor:
        """An input that is one of the values in each batch, in turn."""
        remaining = iter(values)
        return self.drawn([], "i32", lambda *_: np.array(next(remaining)))

    def apply(self, kind: str, *operands: Tensor) -> Tensor:
        family = "activation " if len(operands) == 1 else "combine "
        if kind in ("less", "where"):
            family = "compare " * (kind == "less")
        dtype = "i1" if kind == "less" else operands[-1].dtype
        dims = union(*(x.dims for x in operands))
        return self.step(f"{family}{kind} {joined(operands)}", dims, dtype)

    def total(self, x: Tensor, *over: Dim) -> Tensor:
        return self.step(f"reduce sum {x} over {listed(over)}", without(x.dims, over))

    def product(self, x: Tensor, y: Tensor, over: Dim) -> Tensor:
        dims = without(union(x.dims, y.dims), [over])
        return self.step(f"matmul {x}, {y} over [{over}]", dims)

    def read(self, x: Tensor, index: Tensor, dim: Dim, bounds: str = "unchecked") -> Tensor:
        dims = union(without(x.dims, [dim]), index.dims)
        return self.step(f"gather {x} at {index} along [{dim}] {bounds}", dims)

    def lengths(self, dim: Dim) -> Tensor:
        return self.known(self.size(dim))

    def extent(self, dim: Dim) -> Tensor:
        return self.known(self.op(f"dim_extent {dim.value}", [dim], [], "i32"))

    def push(self, array: Tensor, dim: Dim, tail: Tensor, own: Dim | None = None) -> list[Carried]:
        """Gives the longer dim and array. Without `own`, the tail is one position."""
        longer = self.derive("add", dim, own or 1, "longer")
        dims, into = [longer if d is dim else d for d in array.dims], f"into {bound([longer])}"
        if own:
            return [longer, self.step(f"concat {array}, {tail} along [{dim}, {own}] {into}", dims)]
        text = f"pad constant {array} along [{dim}] {into} left {self.constant(0)} fill {tail}"
        return [longer, self.step(text, dims)]

    def renewed(self, values: Sequence[Carried]) -> list[Carried]:
        """New values of the same kinds, for arguments or results."""
        tags = {v: self.declare("carried", per=v.per) for v in values if isinstance(v, Dim)}
        return [
            tags.get(v)
            or self.known(Tensor(self.fresh("v"), tuple(tags.get(d, d) for d in v.dims), v.dtype))
            for v in values
        ]

    def nest(self, build: Callable[[], Sequence[Carried]]) -> list[str]:
        outer, self.lines = self.lines, []
        yielded = build()
        body, self.lines = self.lines, outer
        return [*body, f"rf.yield {names(yielded)} : {types(yielded)}"]

    def loop(self, goes_on: Callable, initial: Sequence[Carried], body: Callable) -> list[Carried]:
        """Both functions get the number of the step, and the state."""
        initial = [self.constant(0), *initial]
        operands = [goes_on(*initial), *initial]
        arguments, results = self.renewed(initial), self.renewed(initial)

        def advance():
            state = [self.apply("add", arguments[0], self.constant(1)), *body(*arguments)]
            return [goes_on(*state), *state]

        lines = self.nest(advance)
        head = f"rf.while {names(operands)} : {types(operands)} -> {types(results)} {{"
        label = f"^bb0({joined(f'{names([x])}: {x.type}' for x in arguments)}):"
        self.lines += [f"{names(results)} = {head}", label, *lines, "}"]
        return results[1:]

    def repeat(self, count: Tensor, initial: Sequence[Carried], body: Callable) -> list[Carried]:
        return self.loop(lambda step, *_: self.apply("less", step, count), initial, body)

    def branch(
        self, condition: Tensor, on_true: Callable, otherwise: Sequence[Carried]
    ) -> list[Carried]:
        lines, others = self.nest(on_true), self.nest(lambda: otherwise)
        results = self.renewed(otherwise)
        head = f"rf.if {condition} : {condition.type} -> {types(results)} {{"
        self.lines += [f"{names(results)} = {head}", *lines, "} else {", *others, "}"]
        return results
