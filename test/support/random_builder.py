"""The inputs of a random program, and what its steps share.

Targets may round differently, and an op such as argmax or a comparison would blow that up. So the
generator tracks which tensors are *exact*: small multiples of 1/4, or infinite or NaN, on which all
targets agree to the bit. Only well-conditioned ops take the others.
"""

import contextlib
import math
import random
from collections.abc import Sequence

import numpy as np

from rf_text import Dim, Function, Tensor, bound, derived_size, joined, union, without
from targets import NUMPY_DTYPES

FLOATS = ["f16", "bf16", "f32", "f64"]
INTEGERS = ["i8", "ui8", "i16", "i32", "i64"]
NEGATIVE_INFINITY = {
    "f16": "0xFC00",
    "bf16": "0xFF80",
    "f32": "0xFF800000",
    "f64": "0xFFF" + "0" * 13,
}
# Around the widths of vectors, and large enough for several tiles and threads.
WIDE_SIZES = [4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 70, 129, 300]
MOST_ELEMENTS = 100_000
MOST_DIMS = 5
MOST_LENGTH = 700
MOST_PRODUCTS = 1_000_000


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


class RandomBuilder:
    """Starts a function with some dims and tensors, with values in `inputs` and `weights`."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.function = Function()
        self.inputs: dict[str, np.ndarray] = {}
        self.weights: dict[str, np.ndarray] = {}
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

    def input(
        self, dims: Sequence[Dim], dtype: str, below: int | None = None, is_weight: bool = False
    ) -> Tensor:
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
        is_weight = is_weight and dtype != "bf16"  # NumPy cannot write it.
        tensor = self.function.input(dims, dtype, is_weight)
        arrays = self.weights if is_weight else self.inputs
        arrays[tensor.name] = np.asarray(values).astype(NUMPY_DTYPES[dtype])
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

    def count(self, dims: Sequence[Dim]) -> int:
        return math.prod(max(self.extents[dim], 1) for dim in dims)

    def check_size(self, dims: Sequence[Dim]) -> None:
        require(len(dims) <= MOST_DIMS and self.count(dims) <= MOST_ELEMENTS)

    def static_dim(self, name: str, size: int) -> Dim:
        return self.input_dim(name, size, is_static=True)

    def derive(self, kind: str, lhs: Dim, rhs: Dim | int) -> Dim:
        """A sum, difference or product of dims, or a quotient by a number."""
        a, b = self.extents[lhs], self.extents.get(rhs, rhs)
        limit = a if isinstance(rhs, Dim) and kind == "sub" else derived_size(kind, a, b)
        require(limit <= MOST_LENGTH and (limit >= 0 or lhs.size is None))
        dim = self.function.derive(kind, lhs, rhs, "derived", ["auto"] * self.chance(0.5))
        self.extents[dim] = max(limit, 0) if dim.size is None else dim.size
        return dim

    def masked(self, x: Tensor, dims: Sequence[Dim], value: float) -> Tensor:
        """As RETURNN's `copy_masked`."""
        masks = []
        for dim in dims:
            if dim.per and not without(dim.per, x.dims):
                sides = self.function.iota(dim), self.function.size(dim)
                sides = [self.record(side, []) for side in sides]
                masks.append(self.elementwise("compare less", sides, "i1"))
        while len(masks) > 1:
            masks.append(self.elementwise("combine logical_and", [masks.pop(), masks.pop()], "i1"))
        if not masks:
            return x
        return self.elementwise("where", [masks[0], x, self.constant(value, x.dtype)], x.dtype)

    def without_infinities(self, x: Tensor) -> Tensor:
        """For a tensor that holds an infinity only where an input does."""
        if not any(np.isinf(array).any() for array in (self.inputs | self.weights).values()):
            return x
        limits = [self.constant(limit, x.dtype) for limit in (-3, 3)]
        return self.elementwise("clip", [x, *limits], x.dtype)

    def bounded(self, x: Tensor) -> Tensor:
        """Multiples of 1/4 up to 3, or NaN, so that long sums of products are still exact."""
        require(not self.errors[x])
        if x.name in self.inputs:
            return x
        limits = [self.constant(limit, x.dtype) for limit in (-3 * (x.dtype != "ui8"), 3)]
        x = self.elementwise("clip", [x, *limits], x.dtype)
        return self.elementwise("activation round", [x], x.dtype)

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
        number = NEGATIVE_INFINITY[dtype] if number == -math.inf else number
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
