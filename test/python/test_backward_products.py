"""The products of a backward pass, whose weights are inputs, in each way that they are cut."""

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim

from harness import GPU, TOOLS, Batch, call

SIZES = {"f": 300, "g": 530, "c": 19, "d": 9, "h": 3, "p": 5}
INPUTS = {"x": "btf", "y": "btg", "n": "btc", "m": "btd", "a": "bthc", "s": "bhtu", "v": "buhd"}
INPUTS |= {"w": "fg", "o": "gf", "i": "btpc", "j": "btpd", "e": "bcf", "k": "bcd", "l": "cdh"}
LENGTHS = [[290, 0, 1, 700, 45], [1, 0, 2], [3, 0, 1, 0, 2] * 12, [0, 0], []]


def make_batch(lengths, dtype="float32", sizes=SIZES):
    batch = Batch(len(lengths))
    dims = {name: Dim(size, name=name) for name, size in sizes.items()}
    dims["b"], dims["t"] = batch.batch, batch.dynamic("t", lengths)
    dims["u"] = batch.dynamic("u", [length // 2 for length in lengths])
    for key, axes in INPUTS.items():
        batch.add(key, [dims[axis] for axis in axes], dtype=dtype)
    return batch, dims


def windows(x):
    padded = np.pad(x, [(0, 0), (1, 1), (0, 0), (0, 0)])
    return np.stack([padded[:, tap : tap + x.shape[1]] for tap in range(3)], -1)


# A capital letter is the `tanh` of an input, which is stored packed, and W the windows of `i`.
PRODUCTS = {
    "padded": ("x", "y", "fg"),
    "packed": ("X", "Y", "fg"),
    "other order": ("X", "y", "gf"),
    "chunks": ("N", "M", "cd"),
    "heads": ("A", "X", "hcf"),
    "filter": ("W", "j", "dch"),
    "dense": ("e", "k", "fd"),
    "forward": ("X", "w", "btg"),
    "deep forward": ("y", "o", "btf"),
    "input": ("X", "o", "btg"),
    "deep input": ("Y", "w", "btf"),
    "padded input": ("y", "w", "btf"),
    "convolution": ("W", "l", "btpd"),
    "values": ("S", "a", "buhc"),
    "queries": ("S", "V", "bthd"),
}


def axes_of(name):
    return "btpch" if name == "W" else INPUTS[name.lower()]


def products(dims, names=PRODUCTS):
    def function(**inputs):
        operands = inputs | {key.upper(): rf.tanh(x) for key, x in inputs.items()}
        masked = inputs["i"].copy_masked(0)
        operands["W"] = rf.window(masked, spatial_dim=dims["t"], window_dim=dims["h"])[0]
        results = {}
        for name in names:
            lhs, rhs, axes = PRODUCTS[name]
            over = [dims[axis] for axis in sorted(set(axes_of(lhs) + axes_of(rhs)) - set(axes))]
            product = rf.matmul(operands[lhs], operands[rhs], reduce=over)
            results[name] = product.copy_transpose([dims[axis] for axis in axes])
        return results

    return function


def check(results, batch):
    operands = {
        key: x.double().numpy() * batch.valid(batch.extern_data[key].dims)
        for key, x in batch.values.items()
    }
    operands |= {key.upper(): np.tanh(x) for key, x in operands.items()}
    is_frame = batch.valid(batch.extern_data["i"].dims)[..., None]
    operands["W"] = windows(operands["i"]) * is_frame
    for name, (lhs, rhs, axes) in PRODUCTS.items():
        if name in results:
            formula = f"{axes_of(lhs)},{axes_of(rhs)}->{axes}"
            expected = np.einsum(formula, operands[lhs], operands[rhs], optimize=True)
            scale = 2e-5 if results[name].dtype == torch.float32 else 1e-12
            tolerance = scale * np.abs(expected).max(initial=1)
            np.testing.assert_allclose(results[name], expected, 0, tolerance, err_msg=name)


@pytest.mark.parametrize(
    ("dtype", "names", "threads"),
    [("float32", list(PRODUCTS), [1, 7]), ("float64", ["packed", "chunks", "deep input"], [2])],
)
def test_on_the_cpu(dtype, names, threads):
    batch, dims = make_batch([1], dtype)
    first, *others = (batch.compile(products(dims, names), "cpu", threads=n) for n in threads)
    for lengths in LENGTHS:
        batch, _ = make_batch(lengths, dtype)
        results = first(batch.raw("poisoned"))
        check(results, batch)
        for other in others:
            torch.testing.assert_close(other(batch.raw("poisoned")), results, rtol=0, atol=0)


SMALL = SIZES | {"f": 140, "g": 130}
SUMS_OVER_FRAMES = ["padded", "packed", "other order", "chunks", "heads", "filter", "dense"]


def test_on_the_emulator():
    batch, dims = make_batch([1], sizes=SMALL)
    run = batch.compile(products(dims, [*SUMS_OVER_FRAMES, "values"]), GPU)
    for lengths in [[37, 0, 1, 5], [0, 0], []]:
        batch, _ = make_batch(lengths, sizes=SMALL)
        check(run(batch.raw("poisoned")), batch)


@pytest.mark.parametrize(("name", "kernels"), [("packed", 1), ("padded", 3), ("filter", 4)])
def test_a_sum_over_frames_is_one_call_of_the_library(name, kernels, tmp_path):
    """One kernel writes zeros if there are no frames. The others stage an operand or the result."""
    batch, dims = make_batch([1], sizes=SMALL)
    batch.export(products(dims, [name]), tmp_path / "m.mlir")
    text = call(TOOLS / "rf-opt", tmp_path / "m.mlir", "--rf-to-linalg=for-gpu").stdout
    (caller,) = (function for function in text.split("func.func") if "call @rf_gemm" in function)
    assert (caller.count("call @rf_gemm"), caller.count("scf.forall (")) == (1, kernels)


def test_frames_take_turns_in_the_staging_memory_of_a_gpu():
    batch, wide, narrow = Batch(3), Dim(2000, name="wide"), Dim(5, name="narrow")
    time = batch.dynamic("time", [700, 0, 450])
    x = batch.add("x", [batch.batch, time, wide]) * batch.valid([batch.batch, time])[..., None]
    y = batch.add("y", [batch.batch, time, narrow])

    def product(x, y):
        return rf.matmul(x, y, reduce=[batch.batch, time])

    run = batch.compile(product, GPU)
    actual = run(batch.raw("poisoned"))["output"]
    np.testing.assert_allclose(actual, np.tensordot(x, y, [(0, 1), (0, 1)]), rtol=0, atol=5e-3)


@pytest.mark.parametrize("target", ["cpu", GPU])
def test_parts_of_a_stored_tensor_and_a_transposed_weight_in_a_loop(target):
    batch, heads, part, wide = Batch(3), Dim(2, name="h"), Dim(20, name="p"), Dim(120, name="f")
    time, steps = batch.dynamic("time", [9, 0, 1]), Dim(3, name="steps")
    batch.add("x", [batch.batch, time, wide])
    batch.add("w", [part, heads, other := Dim(20, name="o")])

    def function(x, w):
        split = rf.split_dims(rf.tanh(x), axis=wide, dims=[heads, triple := 3 * part])
        _, middle, last = rf.split(split, axis=triple, out_dims=[part, other, part])

        def step(_, state):
            product = rf.matmul(
                rf.replace_dim(state, in_dim=part, out_dim=other)[0], w, reduce=other
            )
            return None, rf.tanh(product / 8).copy_transpose(state.dims)

        indices = rf.range_over_dim(steps)
        return [
            rf.matmul(middle, last, reduce=[batch.batch, time]),
            rf.matmul(middle, w, reduce=[heads, other]),
            rf.scan(spatial_dim=steps, xs=indices, initial=last, body=step)[1],
        ]

    expected = batch.run(function, "interpreter")
    torch.testing.assert_close(batch.run(function, target), expected, rtol=0, atol=1e-4)
