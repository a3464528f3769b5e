"""Builds a program over a ragged batch, and checks it on every target against NumPy or PyTorch."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from rf_text import Dim, Function, Tensor, bound, joined, listed
from targets import NUMPY_DTYPES, TARGETS, mismatch, run


def along(old: Sequence[Dim], new: Sequence[Dim]) -> str:
    return f"along {listed(old)} into {bound(new)}"


class Program(Function):
    """Its tensors start with the dim `batch`, if they have it."""

    def __init__(self) -> None:
        super().__init__()
        self.random = np.random.default_rng(0)
        self.batch = self.input_dim(self.declare("batch"), "batch")
        self.lengths: dict[Dim, list[int]] = {}
        self.arrays: dict[str, np.ndarray] = {}
        self.expected: dict[Tensor, tuple[str, np.ndarray]] = {}
        self.time = self.ragged("time", [7, 3, 1, 0, 20])

    def ragged(self, name: str, lengths: list[int]) -> Dim:
        dim = self.input_dim(self.declare(name, per=[self.batch]), name)
        self.lengths[dim], self.arrays[name] = lengths, np.array(lengths)
        return dim

    def static(self, size: int) -> Dim:
        return self.input_dim(self.declare("static", size), "")

    def resized(self, dim: Dim, by: int, stride: int = 1) -> Dim:
        """`ceil((dim + by) / stride)`."""
        dim = self.derive("add" if by >= 0 else "sub", dim, abs(by), "resized")
        return self.derive("ceildiv", dim, stride, "strided") if stride > 1 else dim

    def constant(self, value: float, dtype: str = "i32") -> Tensor:
        result = Tensor(self.fresh("c"), (), dtype)
        self.lines.append(f"{result} = rf.constant {value} : {dtype}")
        return result

    def data(self, dims: Sequence[Dim], dtype: str = "f32", has_nan: bool = True) -> Tensor:
        """A new input, with NaN in its padding or else with numbers."""
        sizes = {self.batch: len(self.lengths[self.time])}
        sizes |= {dim: max(lengths) for dim, lengths in self.lengths.items()}
        values = self.random.normal(size=[sizes.get(dim, dim.size) for dim in dims])
        tensor = self.input(dims, dtype)
        if dtype.startswith("f") and has_nan and self.batch in dims:
            padded = np.full_like(values, np.nan)
            for i in range(len(values)):
                padded[i][self.valid(tensor, i)] = values[i][self.valid(tensor, i)]
            values = padded
        scale = 1 if dtype.startswith("f") else 40
        self.arrays[tensor.name] = (values * scale).astype(NUMPY_DTYPES[dtype])
        return tensor

    def valid(self, tensor: Tensor, sequence: int) -> tuple[slice, ...]:
        lengths = {dim: lengths[sequence] for dim, lengths in self.lengths.items()}
        return tuple(slice(lengths.get(dim)) for dim in tensor.dims[1:])

    def expect(self, result: Tensor, values: np.ndarray) -> None:
        line = next(line for line in self.lines if str(result) in line.split(" = ")[0].split(", "))
        self.expected[result] = line, np.asarray(values)

    def expect_alone(self, result: Tensor, reference: Callable, *inputs: Tensor) -> None:
        """Each sequence gets what `reference` gives for its inputs without their padding."""
        rows = []
        for i in range(len(self.lengths[self.time])):
            arrays = [(x, self.arrays[x.name]) for x in inputs]
            alone = [a[i][self.valid(x, i)] if self.batch in x.dims else a for x, a in arrays]
            rows.append(np.asarray(reference(*alone)))
        shape = np.max([row.shape for row in rows], axis=0)
        padded = [np.pad(row, [(0, n) for n in shape - row.shape]) for row in rows]
        self.expect(result, np.stack(padded))

    def expect_padded(self, result: Tensor, values: np.ndarray, lengths: Sequence[int]) -> None:
        """`values` up to the lengths along the second axis."""
        values = np.array(values)
        for row, length in zip(values, lengths, strict=True):
            row[length:] = 0
        self.expect(result, values)

    def statement(self, count: int, text: str, dims: Sequence[Dim], dtype: str) -> list[Tensor]:
        """An op with `count` results, whose `text` goes up to the arrow."""
        results = [Tensor(self.fresh("v"), tuple(dims), dtype) for _ in range(count)]
        self.lines.append(f"{joined(results)} = rf.{text} -> {results[0].type}")
        return results

    def check(self) -> None:
        faults = []
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "main.mlir").write_text(self.text(list(self.expected)))
            np.savez(folder / "in.npz", **self.arrays)
            for target, prepare in TARGETS.items():
                command = prepare(folder / "main.mlir", "main", folder)
                results = run(command, [folder / "in.npz"], folder)
                for result, (line, values) in self.expected.items():
                    tolerance = {"f16": 2e-3, "f64": 1e-12}.get(result.dtype, 2e-5)
                    if fault := mismatch(results[result.name], values, tolerance, tolerance):
                        faults.append(f"{target}: {fault}: {line}")
        assert self.expected
        sys.exit("\n".join(faults) or None)
