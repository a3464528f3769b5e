"""Random programs that have their steps in loops and branches."""

from collections.abc import Sequence

from random_builder import require
from random_program import RandomProgram
from rf_text import Dim, Tensor, bound, joined, listed, union, without

MOST_STEPS = 4
Carried = Tensor | Dim


def names(values: Sequence[Carried]) -> str:
    return joined(value.value if isinstance(value, Dim) else value for value in values)


def types(values: Sequence[Carried]) -> str:
    return joined(value.type for value in values)


class RandomLoops(RandomProgram):
    depth = 0

    def choose_step(self):
        if self.depth < 2 and self.chance(0.1 if self.depth else 0.4):
            return self.take_scope
        return super().choose_step()

    def take_scope(self) -> None:
        dims = [self.batch, self.static_dim("beam", 3), self.static_dim("row", 17)]
        wide = self.input([*dims, self.random.choice(list(self.lengths))], "f32")
        lines, extents, lengths = self.function.lines, dict(self.extents), dict(self.lengths)
        try:
            self.depth += 1
            results = self.loop(wide if self.chance(0.4) else self.pick(exact=True))
        finally:
            self.depth -= 1
            self.function.lines, self.extents, self.lengths = lines, extents, lengths
        self.extents |= results

    def within(self, x: Tensor, dims: Sequence[Dim]) -> Tensor:
        """Reduces the dims that are not among `dims`."""
        extra = without(x.dims, dims)
        text = f"reduce {'any' if x.dtype == 'i1' else 'max'} {x} over {listed(extra)}"
        return self.op(text, [x], without(x.dims, extra), x.dtype) if extra else x

    def fit(self, x: Tensor, dims: Sequence[Dim], dtype: str) -> Tensor:
        """An exact tensor of that type which depends on `x`."""
        x = self.bounded(self.elementwise("cast", [self.within(x, dims)], "f32"))
        x = self.elementwise("cast", [x], dtype)
        added = without(dims, x.dims)
        return self.op(f"expand_dims {x} by {bound(added)}", [x], dims, dtype) if added else x

    def twin(self, x: Tensor, old: Dim | None = None, new: Dim | None = None) -> Tensor:
        dims = self.shuffled([new if dim is old else dim for dim in x.dims])
        return self.record(Tensor(self.function.fresh("v"), tuple(dims), x.dtype), [x])

    def longer(self, dim: Dim, per: Sequence[Dim]) -> Dim:
        result = self.function.declare("carried", None, per)
        self.extents[result] = self.extents[dim] + 2 * MOST_STEPS
        return result

    def grow(self, cache: Tensor, dim: Dim) -> tuple[Dim, Tensor]:
        kept = without(cache.dims, [dim])
        if self.chance(0.6):
            into, zero = self.derive("add", dim, 1), self.constant(0, "i32")
            tail = self.fit(self.pick(exact=True), kept, cache.dtype)
            text = (
                f"pad constant {cache} along [{dim}] into {bound([into])} left {zero} fill {tail}"
                f" : {cache.type}, {zero.type} fill {tail.type}"
            )
        else:
            own = self.static_dim("tail", 2)
            into = self.derive("add", dim, own)
            tail = self.fit(self.pick(exact=True), [*kept, own], cache.dtype)
            text = (
                f"concat {cache}, {tail} along [{dim}, {own}] into {bound([into])}"
                f" : {cache.type}, {tail.type}"
            )
        result = self.twin(cache, dim, into)
        self.function.lines.append(f"{result} = rf.{text} -> {result.type}")
        self.used.add(tail)
        return into, result

    def reorder(self, cache: Tensor, grown: Dim) -> Tensor:
        """As a beam search does."""
        plain = [d for d in without(cache.dims, [grown]) if d in self.lengths and not d.per]
        beams = [d for d in plain if not any(d in other.per for other in cache.dims)]
        if not beams:
            return cache
        beam = self.random.choice(beams)
        origins = self.input([beam, *self.some(plain, 0, 1)], "i32", self.extents[beam])
        text = f"gather {cache} at {origins} along [{beam}]"
        return self.op(text, [cache, origins], cache.dims, cache.dtype)

    def loop(self, cache: Tensor) -> dict[Dim, int]:
        """Gives the dim that it binds, if any."""
        is_branch, lines = self.chance(0.25), self.function.lines
        limit = self.input([], "i32", MOST_STEPS + 1)
        start = self.constant(0, "i32")
        enters = self.elementwise("compare less", [start, limit], "i1")
        initial = [start, *(self.pick(exact=True) for _ in range(self.random.randint(1, 2)))]
        self.used.update([enters, *initial])
        outer = list(self.extents)
        leaves = [d for d in cache.dims if not any(d in other.per for other in outer)]
        grown = self.some(leaves, 1, 1)[0] if leaves and self.chance(0.6) else None

        before = dict(self.errors)
        self.function.lines = body = []
        arguments = list(initial) if is_branch else [self.twin(x) for x in initial]
        if grown:
            can_widen = not grown.per and self.batch in without(cache.dims, [grown])
            per = [self.batch] if can_widen and self.chance(0.5) else grown.per
            inside = grown if is_branch else self.longer(grown, per)
            initial += [grown, cache]
            arguments += [inside, cache if is_branch else self.twin(cache, grown, inside)]
        self.take_steps(self.random.randint(1, 4))
        if grown:
            longer = self.grow(arguments[-1], inside)
            self.take_steps(self.random.randint(0, 2))
            if self.chance(0.5):
                longer = longer[0], self.reorder(longer[1], longer[0])

        step = arguments[0]
        following = [self.elementwise("combine add", [step, self.constant(1, "i32")], "i32")]
        again = self.elementwise("compare less", [following[0], limit], "i1")
        lengths = self.record(self.function.size(self.time), [])
        active = self.elementwise("compare less", [step, lengths], "i1")
        self.used.update([again, active])
        for old in arguments[1 : -2 if grown else None]:
            loose = [t for t, e in self.errors.items() if not e and t not in self.used]
            new = self.fit(loose[-1] if loose else self.pick(exact=True), old.dims, old.dtype)
            if self.batch in old.dims and self.chance(0.7):
                new = self.elementwise("where", [active, *self.shuffled([new, old])], old.dtype)
            following.append(old if self.chance(0.1) else new)
        following += longer if grown else []
        self.used.update(following)

        # Whatever else the body has made leaves it as the value of the last iteration.
        for x in [t for t in self.errors if t not in before and t not in self.used]:
            following.append(last := self.within(x, outer))
            self.function.lines = lines
            initial.append(self.fit(start, last.dims, last.dtype))
            self.function.lines = body
            arguments.append(initial[-1] if is_branch else self.twin(last))

        errors = [self.errors.get(value, 0) for value in following]
        outside = self.longer(grown, per) if grown else None
        results = [x if isinstance(x, Dim) else self.twin(x) for x in arguments]
        if grown:
            at = arguments.index(inside)
            results[at : at + 2] = outside, self.twin(arguments[at + 1], inside, outside)
        self.errors = before | {
            x: error for x, error in zip(results, errors, strict=True) if isinstance(x, Tensor)
        }
        require(len(union(*(x.dims for x in results if isinstance(x, Tensor)))) < 12)

        def end(values: Sequence[Carried]) -> str:
            return f"rf.yield {names(values)} : {types(values)}"

        if is_branch:
            head = f"rf.if {enters} : {enters.type} -> {types(results)} {{"
            tail = [end(following), "} else {", end(initial), "}"]
        else:
            operands = [enters, *initial]
            head = f"rf.while {names(operands)} : {types(operands)} -> {types(results)} {{"
            body.insert(0, f"^bb0({joined(f'{names([x])}: {x.type}' for x in arguments)}):")
            tail = [end([again, *following]), "}"]
        lines += [f"{names(results)} = {head}", *body, *tail]
        return {outside: self.extents[outside]} if grown else {}
