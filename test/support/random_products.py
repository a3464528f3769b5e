"""The steps of a random program that sum products: matmul, attention and cumsum."""

import contextlib
from collections.abc import Sequence

from random_builder import (
    FLOATS,
    INTEGERS,
    MOST_PRODUCTS,
    WIDE_SIZES,
    RandomBuilder,
    UnsuitableError,
    require,
)
from rf_text import Dim, Tensor, bound, listed, union, without


class ProductSteps(RandomBuilder):
    def new_features(self) -> Dim:
        return self.static_dim("units", self.random.choice([1, 2, 3, 5, *WIDE_SIZES[:-1]]))

    def operand(self, dims: Sequence[Dim], dtype: str) -> Tensor:
        """An exact tensor over `dims`: an input, a weight, or a computed one."""
        known = [dim for dim in dims if dim in self.lengths]
        is_weight = all(dim.size is not None for dim in known) and self.chance(0.7)
        x = self.input(known, dtype, is_weight=is_weight)
        for dim in without(dims, known):
            positions = self.bounded(self.record(self.function.iota(dim, dtype), []))
            x = self.elementwise("combine sub", [x, positions], dtype)
        return x

    def matmul(self, lhs: Tensor, rhs: Tensor, over: Sequence[Dim]) -> Tensor:
        space = union(lhs.dims, rhs.dims)
        require(self.count(space) <= MOST_PRODUCTS)
        lhs, rhs = self.shuffled([lhs, rhs])
        text = f"matmul {lhs}, {rhs} over {listed(over)}"
        # A half type rounds the exact sum once, but a fused epilogue need not.
        return self.op(text, [lhs, rhs], without(space, over), lhs.dtype, "f16" in lhs.dtype)

    def add_matmul(self) -> None:
        if self.chance(0.5):
            dims = [*self.some(self.extents, 0, 3), self.new_features()]
            x = self.operand(dims, self.random.choice(["f32"] * 8 + FLOATS + INTEGERS))
            over = dims[-1:] + self.some(dims[:-1], 0, int(self.chance(0.2)))
        else:
            x = self.bounded(self.pick(FLOATS + INTEGERS, exact=True))
            over = self.some(x.dims, int(self.chance(0.9)), self.random.choice([1, 1, 2]))
        shared = self.some(without(x.dims, over), 0, self.random.choice([0, 0, 1, 3]))
        own = self.some(without(self.extents, x.dims), 0, self.random.choice([0, 0, 1]))
        own += [self.new_features() for _ in range(self.random.choice([0, 1, 1, 1, 2]))]
        y = self.matmul(x, self.operand([*over, *shared, *own], x.dtype), over)
        if self.chance(0.5):
            self.follow_product(y, own)

    def follow_product(self, y: Tensor, columns: Sequence[Dim]) -> None:
        """A bias, an activation and a residual, each perhaps."""
        with contextlib.suppress(UnsuitableError):
            for step in self.some(["bias", "relu", "residual"], 1, 3):
                if step == "relu":
                    y = self.elementwise("activation relu", [y], y.dtype)
                else:
                    other = self.operand(columns if step == "bias" else y.dims, y.dtype)
                    y = self.elementwise("combine add", [y, other], y.dtype)

    def history(self, queries: Dim) -> Dim:
        """The keys up to and including each query."""
        sides = [self.record(self.function.iota(queries), []), self.constant(1, "i32")]
        lengths = self.elementwise("combine add", sides, "i32")
        dim = self.function.declare("history", per=[queries])
        self.function.lines.append(
            f"{dim.value} = rf.bind_dim {lengths} : {lengths.type} -> {dim.type}"
        )
        self.extents[dim] = self.extents[queries]
        return dim

    def attention_operands(self, dtype: str) -> tuple[Tensor, Tensor, Dim]:
        """Scores, values and the dim of the keys, for self, causal or cross attention."""
        queries = self.random.choice([self.time] * 4 + list(self.extents))
        source = self.random.choice([queries] * 3 + list(self.extents))
        heads = [self.static_dim("heads", self.random.randint(1, 3))] * self.chance(0.5)
        outer = without([self.batch] * self.chance(0.9) + heads, [queries, source])
        depth = self.new_features()
        width = depth if self.chance(0.4) else self.new_features()
        q = self.operand([*outer, queries, depth], dtype)
        k, v = (
            self.operand([*(dim for dim in outer if self.chance(0.9)), source, last], dtype)
            for last in (depth, width)
        )
        keys = source
        if source is queries:
            keys = self.history(queries) if self.chance(0.5) else self.derive("mul", queries, 1)
            text = f"along {listed([source])} into {bound([keys])}{self.flag('unmasked', 0.5)}"
            k, v = (
                self.op(f"slice {x} {text}", [x], [*without(x.dims, [source]), keys], dtype)
                for x in (k, v)
            )
        scores = self.matmul(q, k, [depth])
        if self.chance(0.6):
            scores = self.elementwise("combine mul", [scores, self.constant(0.125, dtype)], dtype)
        if self.chance(0.3):
            bias = self.operand(self.some(scores.dims, 1, 3), dtype)
            scores = self.elementwise("combine add", [scores, bias], dtype)
        return scores, v, keys

    def add_attention(self) -> None:
        if self.chance(0.75):
            scores, values, keys = self.attention_operands(
                self.random.choice(["f32"] * 5 + ["f64"])
            )
        else:
            scores = self.pick(FLOATS, exact=True)
            keys, *shared = self.some(scores.dims, 1, 3)
            own = [self.new_features()] * self.chance(0.8)
            values = self.operand([keys, *shared, *own], scores.dtype)
        # An infinite value gives NaN or not, depending on whether its weight underflows.
        values = self.without_infinities(values)
        space, over = union(scores.dims, values.dims), f"over {listed([keys])}"
        require(self.count(space) <= MOST_PRODUCTS)
        if self.chance(0.25):
            text, operands = f"attention {scores}, {values} {over}", [scores, values]
        else:
            self.check_size(without(space, [keys]))
            weights = self.function.op(f"softmax {scores} {over}", [], scores.dims, scores.dtype)
            weights = self.record(weights, [scores], rounds=True)
            if self.chance(0.3):
                factors = self.operand(self.some(scores.dims, 1, 3), scores.dtype)
                pair = self.shuffled([weights, self.without_infinities(factors)])
                weights = self.elementwise("combine mul", pair, scores.dtype)
            operands = self.shuffled([weights, values])
            text = f"matmul {operands[0]}, {operands[1]} {over}"
        self.op(text, operands, without(space, [keys]), scores.dtype, rounds=True)

    def add_cumsum(self) -> None:
        x = self.bounded(self.pick(FLOATS + INTEGERS, exact=True))
        text = f"cumsum {x} over {listed(self.some(x.dims, 1, 1))}"
        self.record(self.function.op(text, [], x.dims, x.dtype), [x])
