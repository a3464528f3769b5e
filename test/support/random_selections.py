"""The steps of a random program that sort, search, select by a mask or draw random numbers."""

import math
from collections.abc import Sequence

from random_builder import FLOATS, INTEGERS, RandomBuilder, require
from rf_text import Dim, Tensor, bound, joined, listed, union, without


class SelectionSteps(RandomBuilder):
    def sort(self, x: Tensor, along: Sequence[Dim], into: Dim, flag: str) -> Tensor:
        dims = [*without(x.dims, along), into]
        self.check_size(dims)
        results = [
            Tensor(self.function.fresh("v"), tuple(self.shuffled(dims)), dtype)
            for dtype in [x.dtype] + ["i64"] * len(along)
        ]
        self.function.lines.append(
            f"{joined(results)} = rf.sort{flag} {x} along {listed(along)} into {bound([into])}"
            f" : {x.type} -> {joined(result.type for result in results)}"
        )
        for result in results:
            self.record(result, [x])
        return results[0]

    def list_dim(self, kept: Sequence[Dim]) -> Dim:
        if self.chance(0.4):
            return self.static_dim("best", self.random.randint(0, 5))
        return self.some(without(self.extents, kept), 1, 1)[0]

    def add_sort(self) -> None:
        x = self.pick(exact=True)
        along = self.some(x.dims, 1, self.random.choice([1, 1, 3]))
        into, sizes = self.list_dim(without(x.dims, along)), [dim.size for dim in along]
        require(None in sizes or math.prod(sizes) >= (into.size or 0))
        self.sort(x, along, into, self.flag("descending", 0.5))

    def add_search(self) -> None:
        x = self.pick(exact=True)
        (along,) = self.some(x.dims, 1, 1)
        require(all(along not in dim.per for dim in x.dims))
        others = without(x.dims, [along])
        values = self.pick([x.dtype], exact=True)
        if added := without(others, values.dims):
            text = f"expand_dims {values} by {bound(added)}"
            values = self.op(text, [values], [*values.dims, *added], x.dtype)
        x = self.sort(x, [along], along, "")
        text = f"search_sorted{self.flag('right', 0.5)} {values} in {x} along {listed([along])}"
        self.op(text, [values, x], values.dims, "i32")

    def count_true(self, mask: Tensor, along: Sequence[Dim]) -> Dim:
        kept = without(mask.dims, along)
        counts = self.op(f"reduce sum {mask} over {listed(along)}", [mask], kept, "i64")
        dim = self.function.declare("selected", per=counts.dims)
        self.function.lines.append(
            f"{dim.value} = rf.bind_dim {counts} : {counts.type} -> {dim.type}"
        )
        self.extents[dim] = self.count(along)
        return dim

    def add_masked_moves(self) -> None:
        x = self.pick()
        mask = self.pick(["i1"], within=x.dims if self.chance(0.8) else None)
        along = self.some(mask.dims, 1, 3)
        kept = without(union(mask.dims, x.dims), along)
        is_exact = self.chance(0.7)
        into = self.count_true(mask, along) if is_exact else self.list_dim(kept)
        text = f"masked_select {x} where {mask} along {listed(along)} into {bound([into])}"
        chosen = self.op(text, [x, mask], [*kept, into], x.dtype)
        if self.chance(0.6 if is_exact else 0.2):
            dims, operands = union(mask.dims, kept), [chosen, mask]
            text = f"masked_scatter {chosen} where {mask} along [{into}] into {listed(along)}"
            if self.chance(0.6):
                operands.append(self.pick([x.dtype], within=dims))
                text += f" backup {operands[2]}"
            self.op(text, operands, dims, x.dtype)

    def add_random(self) -> None:
        dims, dtype = self.some(self.extents, 0, 3), self.random.choice(FLOATS + INTEGERS)
        kind = "normal" if dtype in FLOATS and self.chance(0.5) else "uniform"
        first, second = (self.constant(n, dtype if dtype in FLOATS else "i64") for n in (1, 3))
        key = self.pick(["i64"], within=dims)
        text = f"random {kind}({first}, {second}) key {key} over {bound(dims)}"
        self.op(text, [first, second, key], dims, dtype, rounds=dtype in FLOATS)
