"""Generates a valid rf program and its inputs from a seed.

Targets may round differently, and an op such as argmax or a comparison would blow that up. So the
generator tracks which tensors are *exact*: small multiples of 1/4, or infinite or NaN, on which all
targets agree to the bit. Only well-conditioned ops take the others.
"""

import contextlib
import random
from collections.abc import Sequence

import numpy as np

from rf_text import Dim, Function, Tensor, bound, joined, listed, union, without
from targets import NUMPY_DTYPES

FLOATS = ["f16", "bf16", "f32", "f64"]
INTEGERS = ["i8", "ui8", "i16", "i32", "i64"]
# Around the widths of vectors, and large enough for several tiles and threads.
WIDE_SIZES = [4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 70, 129, 300]
MOST_ELEMENTS = 100_000
MOST_DIMS = 4


def type_class(dtype: str) -> int:
    return 2 if dtype in FLOATS else int(dtype in INTEGERS)


def wider(a: str, b: str) -> str:
    def rank(dtype: str) -> tuple[int, int]:
        return type_class(dtype), int(dtype.lstrip("bfiu"))

    if a != b and rank(a) == rank(b):
        return "f32" if a in FLOATS else "i16"
    return max(a, b, key=rank)


def promote(*tensors: Tensor) -> str:
    """PyTorch's rule: a tensor without dims counts only if it is of a higher class."""
    highest = max(type_class(tensor.dtype) for tensor in tensors)
    leading = [tensor for tensor in tensors if type_class(tensor.dtype) == highest]
    result, *others = (tensor.dtype for tensor in [t for t in leading if t.dims] or leading)
    for dtype in others:
        result = wider(result, dtype)
    return result


def fractional(dtype: str) -> str:
    return dtype if dtype in FLOATS else "f32"


class UnsuitableError(Exception):
    """The operands that a step drew do not suit it."""


def require(condition: object) -> None:
    if not condition:
        raise UnsuitableError


class RandomProgram:
    """`text` is the program, `inputs` its arguments and `tolerances` has an entry per result."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.function = Function()
        self.inputs: dict[str, np.ndarray] = {}
        # For an input dim its extent, for any other an upper limit.
        self.extents: dict[Dim, int] = {}
        self.lengths: dict[Dim, np.ndarray] = {}
        # 0 for an exact tensor.
        self.errors: dict[Tensor, float] = {}
        self.used: set[Tensor] = set()
        self.declare_dims()
        with contextlib.suppress(UnsuitableError):
            self.input([self.batch, self.time, *self.some(self.lengths, 1, 1)], self.any_dtype())
        self.input([self.batch, self.time], self.any_dtype())

        steps = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        steps += [self.add_reduce, self.add_combine, self.add_scatter, self.add_gather]
        wanted = self.random.randint(2, 8)
        while wanted > 0:
            try:
                self.random.choice(steps)()
                wanted -= 1
            except UnsuitableError:
                continue
        # An op whose result nothing needs may be dropped together with its run-time error.
        results = [t for t in self.errors if t not in self.used or self.chance(0.15)]
        self.text = self.function.text(results)
        self.tolerances = {result.name: self.errors[result] for result in results}

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def some(self, items, least: int, most: int) -> list:
        items = list(items)
        require(len(items) >= least)
        return self.random.sample(items, self.random.randint(least, min(most, len(items))))

    def shuffled(self, dims: Sequence[Dim]) -> list[Dim]:
        return self.random.sample(dims, len(dims)) if self.chance(0.5) else list(dims)

    def flag(self, keyword: str, probability: float) -> str:
        return f" {keyword}" if self.chance(probability) else ""

    def any_dtype(self) -> str:
        return self.random.choice(["f32"] * 9 + FLOATS + INTEGERS + ["i1"])

    # Inputs

    def declare_dims(self) -> None:
        wide = self.some(["batch", "time", "time", "feature", "feature", "class"], 0, 2)

        def size(name: str, small: Sequence[int]) -> int:
            return self.random.choice(WIDE_SIZES if name in wide else small)

        self.batch = self.input_dim("batch", size("batch", [0, 1, 1, 2, 2, 3, 3, 3, 4, 5]))
        self.time = self.input_dim("time", size("time", [0, 1, 2, 3, 4, 5, 6]), [self.batch])
        for name, small in [("feature", [1, 2, 3, 5]), ("class", [1, 2, 3, 4])]:
            self.input_dim(name, size(name, small), is_static=True)
        others = {
            "source": [self.batch],
            "nested": self.shuffled([self.batch, self.time]),
            "history": [self.time],
            "beam": [],
        }
        for name in self.some(others, 0, 2):
            self.input_dim(name, self.random.randint(0, 4), others[name])

    def input_dim(
        self, name: str, most: int, per: Sequence[Dim] = (), is_static: bool = False
    ) -> Dim:
        dim = self.function.declare(name, most if is_static else None, per)
        self.function.input_dim(dim, name)
        shape = [self.extents[parent] for parent in per]
        lengths = np.minimum(self.numbers.integers(0, most + most // 3 + 1, shape), most)
        is_valid = self.validity(per, shape)
        self.lengths[dim] = np.where(is_valid, lengths, 0) if per else np.array(most)
        self.extents[dim] = int(self.lengths[dim].max(initial=0))
        if not is_static:
            self.inputs[name] = np.where(is_valid, self.lengths[dim], -77)
        return dim

    def validity(self, dims: Sequence[Dim], shape: Sequence[int]) -> np.ndarray:
        """Which positions are valid in a tensor of the extents' shape."""
        positions = dict(zip(dims, np.indices(shape), strict=True))
        is_valid = np.ones(shape, bool)
        for dim in dims:
            if dim.per and not without(dim.per, dims):
                is_valid &= positions[dim] < self.lengths[dim][tuple(map(positions.get, dim.per))]
        return is_valid

    def input(self, dims: Sequence[Dim], dtype: str, below: int | None = None) -> Tensor:
        """A new argument, whose valid values are indices if `below` is given."""
        dims = self.shuffled(union(dims))
        shape = [self.extents[dim] for dim in dims]
        require(np.prod(shape) <= MOST_ELEMENTS)
        if below is not None:
            values = self.numbers.integers(0, max(min(below, 100), 1), shape)
        elif dtype in FLOATS:
            values = self.numbers.integers(-12, 13, shape) / 4
            special = self.numbers.choice([-np.inf, -np.inf, np.inf, np.nan], shape)
            values = np.where(self.numbers.random(shape) < 0.15 * self.chance(0.2), special, values)
        else:
            values = self.numbers.integers(0 if dtype in ("ui8", "i1") else -3, 4, shape)
        junk = np.nan if dtype in FLOATS else 111
        if self.chance(0.6):  # Otherwise unmasked ops would see nothing but junk.
            values = np.where(self.validity(dims, shape), values, junk)
        surplus = [(0, self.random.choice([0, 0, 1, 3]) if dim.per else 0) for dim in dims]
        values = np.pad(values, surplus, constant_values=junk) if dims else values
        tensor = self.function.input(dims, dtype)
        self.inputs[tensor.name] = np.asarray(values).astype(NUMPY_DTYPES[dtype])
        self.errors[tensor] = 0
        return tensor

    # Operands and results

    def pick(self, dtypes: Sequence[str] = (), exact: bool = False, within=None) -> Tensor:
        """A tensor, most likely a recent one, or sometimes a new input."""
        fitting = [
            tensor
            for tensor, error in self.errors.items()
            if (not dtypes or tensor.dtype in dtypes)
            and not (exact and error)
            and (within is None or not without(tensor.dims, within))
        ]
        if fitting and self.chance(0.85):
            return self.random.choice(fitting + fitting[-2:] * 3)
        dims = [dim for dim in self.lengths if within is None or dim in within]
        dtype = self.random.choice(dtypes) if dtypes else self.any_dtype()
        return self.input(self.some(dims, 0, 3), dtype)

    def check_size(self, dims: Sequence[Dim]) -> None:
        elements = np.prod([max(self.extents[dim], 1) for dim in dims])
        require(len(dims) <= MOST_DIMS and elements <= MOST_ELEMENTS)

    def record(self, result: Tensor, operands: Sequence[Tensor], rounds: bool = False) -> Tensor:
        error = max((self.errors[operand] for operand in operands), default=0)
        if rounds or error:
            error = max(2 * error, {"f16": 2e-3, "bf16": 2e-2}.get(result.dtype, 1e-5))
        self.errors[result] = error
        self.used.update(operands)
        return result

    def op(self, text: str, operands: Sequence[Tensor], dims, dtype: str, rounds=False) -> Tensor:
        self.check_size(dims)
        result = self.function.op(text, operands, self.shuffled(dims), dtype)
        return self.record(result, operands, rounds)

    def elementwise(self, name: str, operands: Sequence[Tensor], dtype: str, rounds=False):
        dims = union(*(operand.dims for operand in operands))
        return self.op(f"{name} {joined(operands)}", operands, dims, dtype, rounds)

    def constant(self, value: float, dtype: str) -> Tensor:
        result = Tensor(self.function.fresh("c"), (), dtype)
        number = float(value) if dtype in FLOATS else int(value)
        self.function.lines.append(f"{result} = rf.constant {number} : {dtype}")
        return self.record(result, [])

    def indices(self, dims: Sequence[Dim], into: Sequence[Dim]) -> tuple[Tensor, bool]:
        """Indices, and whether they were made to be in range."""
        if self.chance(0.6) and not without(into, list(self.lengths)):
            below = int(np.prod([self.extents[dim] for dim in into]))
            dtype = self.random.choice(INTEGERS)
            return self.input([dim for dim in dims if dim in self.lengths], dtype, below), True
        return self.pick(INTEGERS), False

    def use_as_axis(self, dim: Dim, limit: int) -> None:
        self.extents[dim] = limit
        self.expand(self.pick(), [dim])
        if self.chance(0.5):
            self.record(self.function.iota(dim), [])

    def expand(self, x: Tensor, by: Sequence[Dim]) -> None:
        self.op(f"expand_dims {x} by {bound(by)}", [x], [*x.dims, *by], x.dtype)

    # Steps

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
        (dim,) = self.some([dim for dim in x.dims if dim.per], 1, 1)
        sides = [
            self.record(side, []) for side in (self.function.iota(dim), self.function.size(dim))
        ]
        mask = self.elementwise("compare less", sides, "i1")
        fill = self.constant(self.random.choice([0, 0, 1]), x.dtype)
        self.elementwise("where", [mask, x, fill], x.dtype)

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
