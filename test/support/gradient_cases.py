"""Builds a program whose results are cases for `finite_differences`, and inputs for it."""

import re
import sys
from collections.abc import Callable, Sequence

import numpy as np

from finite_differences import gradient_faults
from rf_text import Dim, Function, Tensor, joined, without
from targets import NUMPY_DTYPES, TARGETS

# The lengths of time and source: unequal ones, one long sequence, and an empty batch.
BATCHES = [([7, 3, 1, 0, 18], [2, 9, 0, 1, 4]), ([37], [5]), ([], [])]
SHARES = {
    ("interpreter", "core"): slice(None),
    ("compiled",): slice(0, None, 4),
    ("reversed emulator",): slice(2, None, 6),
}
Draw = Callable[[np.random.Generator, list[int], dict[Dim, int]], np.ndarray]


class Cases(Function):
    """`nested` has a length for each frame of `time`."""

    def __init__(self, dtype: str = "f64") -> None:
        super().__init__()
        self.dtype = dtype
        self.batch = self.input_dim(self.declare("batch"), "batch")
        self.time, self.source = (
            self.input_dim(self.declare(name, per=[self.batch]), name)
            for name in ("time", "source")
        )
        self.nested = self.input_dim(self.declare("nested", per=[self.batch, self.time]), "nested")
        self.tensors: dict[str, Tensor] = {}
        self.draws: dict[Tensor, tuple[Draw, bool]] = {}
        self.results: list[Tensor] = []

    def known(self, tensor: Tensor) -> Tensor:
        self.tensors[str(tensor)] = tensor
        return tensor

    def static(self, size: int) -> Dim:
        return self.input_dim(self.declare("static", size), "")

    def resized(self, dim: Dim, by: int, stride: int = 1) -> Dim:
        """`ceil((dim + by) / stride)`."""
        dim = self.derive("add" if by >= 0 else "sub", dim, abs(by), "resized")
        return self.derive("ceildiv", dim, stride, "strided") if stride > 1 else dim

    def bind(self, lengths: Tensor) -> Dim:
        dim = self.declare("bound", per=lengths.dims)
        self.lines.append(f"{dim.value} = rf.bind_dim {lengths} : {lengths.type} -> {dim.type}")
        return dim

    def positions(self, dim: Dim) -> Tensor:
        return self.known(self.iota(dim))

    def constant(self, value: float | str, dtype: str = "") -> Tensor:
        dtype = dtype or ("i32" if isinstance(value, int) else self.dtype)
        result = Tensor(self.fresh("c"), (), dtype)
        self.lines.append(f"{result} = rf.constant {value} : {dtype}")
        return self.known(result)

    # Inputs

    def drawn(self, dims: Sequence[Dim], dtype: str, draw: Draw, is_stored: bool = False) -> Tensor:
        tensor = self.known(self.input(dims, dtype))
        self.draws[tensor] = draw, is_stored
        return tensor

    def data(self, *dims: Dim, dtype: str = "", is_stored: bool = False) -> Tensor:
        """Its padding is NaN, or with `is_stored` more numbers for an unmasked op to read."""
        return self.drawn(dims, dtype or self.dtype, lambda r, s, _: r.normal(size=s), is_stored)

    def between(self, low: float, high: float, *dims: Dim) -> Tensor:
        return self.drawn(dims, self.dtype, lambda r, shape, _: r.uniform(low, high, shape))

    def mask(self, *dims: Dim) -> Tensor:
        return self.drawn(dims, "i1", lambda r, shape, _: r.random(shape) < 0.6)

    def indices(self, dims: Sequence[Dim], into: Sequence[Dim], beyond: int = 0) -> Tensor:
        """Up to the extents of `into`, and by `beyond` out of range on both sides."""

        def draw(random, shape, extents):
            count = int(np.prod([extents.get(dim, dim.size) for dim in into]))
            return random.integers(-beyond, max(count, 1) + beyond, shape)

        return self.drawn(dims, "i32", draw, is_stored=True)

    def inputs(self, time: list[int], source: list[int]) -> dict[str, np.ndarray]:
        random = np.random.default_rng(len(time))
        lengths = {self.time: np.array(time, int), self.source: np.array(source, int)}
        is_frame = np.arange(max(time, default=0)) < lengths[self.time][:, None]
        lengths[self.nested] = random.integers(0, 4, is_frame.shape) * is_frame
        extents = {dim: int(sizes.max(initial=0)) for dim, sizes in lengths.items()}
        extents[self.batch] = len(time)
        arrays = dict(zip(["time", "source", "nested"], lengths.values(), strict=True))
        for tensor, (draw, is_stored) in self.draws.items():
            shape = [extents.get(dim, dim.size) for dim in tensor.dims]
            values = np.asarray(draw(random, shape, extents))
            at = dict(zip(tensor.dims, np.indices(shape), strict=True))
            for dim in tensor.dims:
                if dim.per and not without(dim.per, tensor.dims) and not is_stored:
                    is_valid = at[dim] < lengths[dim][tuple(map(at.get, dim.per))]
                    values = np.where(is_valid, values, np.nan)
            arrays[tensor.name] = values.astype(NUMPY_DTYPES[tensor.dtype])
        return arrays

    # Ops

    def steps(self, count: int, text: str, dims: Sequence[Dim], dtype: str = "") -> list[Tensor]:
        """`rf.TEXT` with its types. The results have by default the type of the first float."""
        operands = [self.tensors[n] for n in re.findall(r"%\w+", text) if n in self.tensors]
        dtype = dtype or next(x.dtype for x in operands if "f" in x.dtype)
        results = [self.known(Tensor(self.fresh("v"), tuple(dims), dtype)) for _ in range(count)]
        types = [x.type for x in operands]
        if text.startswith("pad") and " fill " in text:
            types[-2:] = [" fill ".join(types[-2:])]
        keeps_type = text.startswith(("softmax", "cumsum", "watch", "stop_", "scaled_"))
        arrow = "" if keeps_type else f" -> {results[0].type}"
        if text.startswith("sort"):
            positions = [Tensor(self.fresh("v"), tuple(dims), "i64") for _ in range(count - 1)]
            results[1:] = map(self.known, positions)
            arrow = f" -> {joined(y.type for y in results)}"
        self.lines.append(f"{joined(results)} = rf.{text} : {joined(types)}{arrow}")
        return results

    def step(self, text: str, dims: Sequence[Dim], dtype: str = "") -> Tensor:
        return self.steps(1, text, dims, dtype)[0]

    def case(self, text: str, dims: Sequence[Dim], dtype: str = "") -> Tensor:
        """A step whose gradient is checked."""
        self.results.append(self.step(text, dims, dtype))
        return self.results[-1]

    def gradient(
        self, output: Tensor, *sources: Tensor, seed: Tensor | None = None
    ) -> list[Tensor]:
        results = [self.known(Tensor(self.fresh("v"), x.dims, x.dtype)) for x in sources]
        self.lines.append(
            f"{joined(results)} = rf.gradient {output}{f' seeds {seed}' if seed else ''} "
            f"wrt {joined(sources)} : {output.type} -> {joined(x.type for x in sources)}"
        )
        return results

    def check(self) -> None:
        """Compiling takes most of the time, so each target gets only its share without `--all`."""
        shares = [(self.results, TARGETS)]
        if "--all" not in sys.argv:
            shares = [
                (self.results[part], {name: TARGETS[name] for name in names})
                for names, part in SHARES.items()
            ]
        inputs, faults = [self.inputs(*batch) for batch in BATCHES], []
        for results, targets in shares:
            faults += gradient_faults(self.text(results), inputs, targets=targets)
        sys.exit("\n".join(faults) or None)
