"""Generates a valid rf program and its inputs from a seed."""

from collections.abc import Sequence

from random_builder import FLOATS, INTEGERS, UnsuitableError, fractional, promote, require
from random_products import ProductSteps
from random_selections import SelectionSteps
from random_views import ViewSteps
from rf_text import Dim, Tensor, bound, joined, listed, union, without


class RandomProgram(ProductSteps, SelectionSteps, ViewSteps):
    """`text` is the program, `inputs` its arguments and `tolerances` has an entry per result."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.take_steps(self.random.randint(2, 8))
        # An op whose result nothing needs may be dropped together with its run-time error.
        results = [t for t in self.errors if t not in self.used or self.chance(0.15)]
        self.text = self.function.text(results)
        self.tolerances = {result.name: self.errors[result] for result in results}

    def choose_step(self):
        steps = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        steps += [self.add_reduce, self.add_combine, self.add_scatter, self.add_gather]
        steps += [self.add_matmul, self.add_matmul, self.add_attention, self.add_conv]
        return self.random.choice(steps)

    def take_steps(self, wanted: int) -> None:
        while wanted > 0:
            known, used = dict(self.errors), set(self.used)
            try:
                self.choose_step()()
                wanted -= 1
            except UnsuitableError:
                # What the step has left behind is dead code.
                self.errors, self.used = known, used

    def add_derived_dim(self) -> None:
        lhs = self.random.choice(list(self.extents))
        kind = self.random.choice(
            ["add", "sub", "sub_left", "mul", "floordiv", "div_left", "ceildiv", "ceildiv_left"]
        )
        rhs = self.random.randint(0 if "div" not in kind else 1, 3)
        if "div" not in kind and self.chance(0.3):
            rhs = self.random.choice(list(self.extents))
        a, b = self.extents[lhs], self.extents.get(rhs, rhs)
        limit = {"add": a + b, "mul": a * b}.get(kind, a)
        require(limit <= 150 and not (lhs.size is not None and "sub" in kind and a < b))
        if kind in ("add", "mul") and self.chance(0.3):
            lhs, rhs = rhs, lhs
        dim = self.function.derive(kind, lhs, rhs, "derived", ["auto"] * self.chance(0.5))
        self.use_as_axis(dim, limit if dim.size is None else dim.size)

    def add_bound_dim(self) -> None:
        source = self.pick(INTEGERS)
        require(len(source.dims) <= 2)
        limits = [self.constant(limit, source.dtype) for limit in (0, 3)]
        lengths = self.elementwise("clip", [source, *limits], source.dtype)
        dim = self.function.declare("bound", per=self.shuffled(lengths.dims))
        self.function.lines.append(
            f"{dim.value} = rf.bind_dim {lengths} : {lengths.type} -> {dim.type}"
        )
        self.use_as_axis(dim, 3)

    def add_dim_query(self) -> None:
        dim, shape = self.random.choice(list(self.extents)), self.some(self.extents, 0, 3)
        self.check_size(union(shape, *(dim.per for dim in shape)))
        per = without(union(*(dim.per for dim in shape)), shape)
        match self.random.randrange(6):
            case 0:
                self.record(self.function.size(dim, self.random.choice(["i32", "i64"])), [])
            case 1:
                self.record(self.function.op(f"dim_extent {dim.value}", [dim], [], "i32"), [])
            case 2:
                self.record(self.function.iota(dim, self.random.choice(["i32", "i64", "f32"])), [])
            case 3:
                self.op(f"num_elements {bound(shape)}", [], per, "i64")
            case 4:
                self.op(f"num_elements {bound(shape)} unmasked", [], [], "i64")
            case _:
                text = f"masked_fraction {bound(shape)}{self.flag('inverse', 0.5)}"
                self.op(text, [], per, "f32", rounds=True)

    def add_mask(self) -> None:
        x = self.pick()
        dims = self.some([dim for dim in x.dims if dim.per], 1, 1)
        require(self.masked(x, dims, self.random.choice([0, 0, 1])) is not x)

    def add_combine(self) -> None:
        kinds = ["add", "sub", "mul", "maximum", "minimum", "squared_difference", "logaddexp"]
        kinds += ["truediv", "floordiv", "mod", "logical_and", "logical_or"]
        kind = self.random.choice(kinds)
        is_smooth = kind in ("maximum", "minimum", "logaddexp")
        x = self.pick(exact=not is_smooth and not (kind in ("add", "sub") and self.chance(0.5)))
        y = self.pick(exact=not is_smooth)
        if kind in ("truediv", "floordiv", "mod"):  # A computed 0 could have either sign.
            y = self.constant(self.random.choice([1, 2, 3]), self.random.choice(["i32", "f32"]))
            if self.chance(0.3):
                y = self.input([dim for dim in x.dims if dim in self.lengths][:2], "i32")
        dtype = promote(x, y)
        require(dtype != "i1" or kind in ("add", "mul", "maximum", "minimum"))
        require(dtype in FLOATS or kind != "logaddexp")
        dtype = "i1" if "logical" in kind else fractional(dtype) if kind == "truediv" else dtype
        is_half_square = kind == "squared_difference" and dtype in ("f16", "bf16")
        rounds = kind in ("truediv", "logaddexp") or is_half_square
        self.elementwise(f"combine {kind}", [x, y], dtype, rounds)

    def add_compare(self) -> None:
        kind = self.random.choice(["equal", "not_equal", "less", "less_equal", "greater"])
        self.elementwise(f"compare {kind}", [self.pick(exact=True), self.pick(exact=True)], "i1")

    def add_activation(self) -> None:
        kind = self.random.choice(
            ["neg", "abs", "relu", "floor", "round", "tanh", "sigmoid", "elu"]
        )
        x = self.pick(FLOATS + INTEGERS, exact=kind in ("floor", "round"))
        rounds = kind in ("tanh", "sigmoid", "elu")
        dtype = fractional(x.dtype) if rounds else x.dtype
        self.elementwise(f"activation {kind}", [x], dtype, rounds)

    def add_where(self) -> None:
        condition, x = self.pick(["i1"]), self.pick()
        self.elementwise("where", [condition, x, self.pick(exact=x.dtype not in FLOATS)], x.dtype)

    def add_cast(self) -> None:
        dtype = self.any_dtype()
        self.elementwise("cast", [self.pick(exact=dtype not in FLOATS)], dtype)

    def add_copy(self) -> None:
        x = self.pick()
        if self.chance(0.5):
            self.op(f"transpose {x}", [x], x.dims[::-1], x.dtype)
        else:
            self.expand(x, self.some(without(self.extents, x.dims), 1, 2))

    def over(self, dims: Sequence[Dim]) -> tuple[list[Dim], str]:
        over = self.some(dims, int(self.chance(0.97)), self.random.choice([1, 1, 3]))
        return over, f"over {listed(over)}"

    def add_reduce(self) -> None:
        x = self.pick()
        modes = {"sum": x.dtype if x.dtype in FLOATS else "i64", "max": x.dtype, "min": x.dtype}
        modes |= dict.fromkeys(["logsumexp", "logmeanexp"], fractional(x.dtype))
        if not self.errors[x]:
            modes |= dict.fromkeys(["argmax", "argmin"], "i64")
        if x.dtype not in INTEGERS:
            modes |= dict.fromkeys(
                ["any", "all"] if x.dtype == "i1" else ["mean", "maxnum"], x.dtype
            )
        mode, (over, text) = self.random.choice(list(modes)), self.over(x.dims)
        text = f"reduce {mode} {x} {text}{self.flag('unmasked', 0.25)}"
        self.op(text, [x], without(x.dims, over), modes[mode], "log" in mode or mode == "mean")

    def add_softmax(self) -> None:
        x = self.pick(FLOATS, exact=True)
        text = f"softmax{self.flag('log', 0.5)} {x} {self.over(x.dims)[1]}"
        result = self.function.op(text + self.flag("unmasked", 0.25), [], x.dims, x.dtype)
        self.record(result, [x], rounds=True)

    def add_moments(self) -> None:
        x = self.pick(FLOATS, exact=True)
        over, text = self.over(x.dims)
        dims, operands = self.shuffled(without(x.dims, over)), [x]
        if self.chance(0.5):
            operands.append(self.pick(exact=True, within=dims))
            text += f" correction {operands[1]}"
        results = [Tensor(self.function.fresh("v"), tuple(dims), x.dtype) for _ in range(2)]
        self.function.lines.append(
            f"{joined(results)} = rf.moments {x} {text}{self.flag('unmasked', 0.25)} : "
            f"{joined(operand.type for operand in operands)} -> {results[0].type}"
        )
        for result in results:
            self.record(result, operands, rounds=True)

    def add_gather(self) -> None:
        x = self.pick()
        along = self.some(x.dims, 1, self.random.choice([1, 1, 2]))
        indices, in_range = zip(
            *(self.indices(self.some(self.lengths, 0, 2), [dim]) for dim in along), strict=True
        )
        bounds = self.random.choice(["clip", "unchecked"] + ["checked"] * 3 * all(in_range))
        text = f"gather {x} at {joined(indices)} along {listed(along)} {bounds}"
        dims = union(without(x.dims, along), *(tensor.dims for tensor in indices))
        self.op(text, [x, *indices], dims, x.dtype)

    def add_scatter(self) -> None:
        x, into = self.pick(), self.some(self.extents, 1, self.random.choice([1, 1, 1, 2]))
        indices, in_range = self.indices(self.some(x.dims, 0, 3), into)
        space = union(x.dims, indices.dims)
        over, text = self.over(space)
        dims = without(space, over) + into
        require(len(union(dims)) == len(dims))
        self.check_size(union(space, into))
        modes = dict.fromkeys(["sum", "max", "min"], x.dtype) | {"mean": fractional(x.dtype)}
        if x.dtype in FLOATS:
            modes |= dict.fromkeys(["logsumexp", "logmeanexp"], x.dtype)
        if not self.errors[x]:
            modes["argmax"] = indices.dtype
        mode, operands = self.random.choice(list(modes)), [x, indices]
        text = f"scatter {mode} {x} at {indices} {text} into {bound(into)}"
        if self.chance(0.3):
            operands.append(self.pick(exact=True, within=dims))
            text += f" fill {operands[2]}"
        text += self.flag("unmasked", 0.2) + self.flag("unchecked", 0.2 if in_range else 0.95)
        self.op(text, operands, dims, modes[mode], "log" in mode or mode == "mean")
