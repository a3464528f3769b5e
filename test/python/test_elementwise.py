"""Elementwise ops and constants against eager RETURNN."""

import itertools

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.frontend._backend import Backend
from returnn.tensor import Dim

from harness import FLOATS, INTEGERS, Batch, assert_close

COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]


def frames(*dtypes, features=19):
    """The inputs a, b and so on over [batch, time, feature]."""
    batch = Batch(4)
    dims = [batch.batch, batch.dynamic("time", [5, 0, 1, 3]), Dim(features, name="feature")]
    for key, dtype in zip("abcdefghij", dtypes, strict=False):
        batch.add(key, dims, dtype=dtype)
    return batch, dims


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_activations(dtype, target):
    names = sorted(Backend._AllowedActivationFuncs - {"logical_not"})
    names += ["is_finite", "is_infinite", "is_neg_infinite", "relu_square", "safe_log"]
    batch, _ = frames(dtype)
    batch.values["a"][0, 0, :5] = torch.tensor([0.0, np.inf, -np.inf, np.nan, 2.5])
    names.remove("gelu")  # PyTorch's is NaN at +inf for some dtypes only.
    batch.check(lambda a: {name: getattr(rf, name)(a) for name in names}, target)
    frames(dtype)[0].check(lambda a: rf.gelu(a), target)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_activations(dtype, target):
    names = ["abs", "neg", "relu", "square", "exp", "log", "sqrt", "is_finite"]
    frames(dtype)[0].check(lambda a: {name: getattr(rf, name)(a) for name in names}, target)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_combine_and_compare(dtype, target):
    batch, _ = frames(dtype, dtype)
    batch.values["b"][batch.values["b"] == 0] = 3
    kinds = ["+", "-", "*", "/", "%", "max", "min", "squared_difference"]
    kinds += ["logaddexp"] * (dtype in FLOATS)
    kinds += ["//"] * (dtype not in FLOATS[:2])  # PyTorch rounds a half quotient first.

    def function(a, b):
        results = {kind: rf.combine(a, kind, b) for kind in kinds}
        results["**"] = rf.abs(a) ** rf.minimum(rf.abs(b), 2)
        return results | {kind: rf.compare(a, kind, b) for kind in COMPARISONS}

    batch.check(function, target)


def test_logic(target):
    frames("bool", "bool")[0].check(lambda a, b: [a & b, a | b, ~a, a == b, a + b], target)


def test_promotion_and_casts(target):
    dtypes = ["bool", *INTEGERS, *FLOATS]
    batch, _ = frames(*dtypes, features=3)
    for value in batch.values.values():
        value.abs_() if value.is_floating_point() else None

    def function(**inputs):
        pairs = itertools.combinations(inputs.values(), 2)
        sums = {f"{a.dtype}+{b.dtype}": a + b for a, b in pairs}
        return sums | {f"{a.dtype}>{to}": rf.cast(a, to) for a in inputs.values() for to in dtypes}

    batch.check(function, target)


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64", "float16", "float32", "float64"])
def test_python_numbers(dtype, target):
    def function(a):
        arithmetic = [a + 1, 0 - a, 2 - a, a * 0.5, a * 1, a / 2, a // 1, a % 3, 1**a, a + True]
        others = [a * np.float32(1.5), a + 1e-5, rf.maximum(a, 2), rf.minimum(0.5, a)]
        return [*arithmetic, *others, a < 2.5, a == 3, a * float("inf")]

    batch, _ = frames(dtype)
    batch.values["a"].abs_()
    batch.check(function, target)


def test_numbers_beyond_the_dtype(target):
    batch = Batch()
    batch.add("a", [Dim(3)], [0, 44, 255], "uint8")
    results = batch.run(lambda a: [a + 300, a - -1, a < 300, a == -1], target)
    assert_close(results["0"], [44, 88, 43])
    assert_close(results["1"], [1, 45, 0])
    assert results["2"].all()
    assert not results["3"].any()


def test_a_tensor_without_dims_does_not_widen(target):
    batch, _ = frames("float16", "int32")
    batch.add("wide", [], 1.5, "float64")
    batch.add("count", [], 3, "int64")
    batch.check(lambda a, b, wide, count: [a * wide, b * count, b * wide, wide + count], target)


def test_broadcasting_matches_dims_by_tag(target):
    batch, (size, time, feature) = frames("float32")
    batch.add("flipped", [feature, time, size])
    batch.add("row", [feature])
    batch.add("column", [time, size])

    def function(a, flipped, row, column):
        ordered = rf.combine(a, "-", row, dim_order=[feature, size, time])
        return [a - flipped, flipped * a, row / a, rf.combine_bc(column, "*", row), ordered]

    batch.check(function, target)


def test_where_and_clip(target):
    batch, (_, _, feature) = frames("float32", "int32", "bool")
    batch.add("row", [feature])

    def function(a, b, c, row):
        picked = [rf.where(c, a, row), rf.where(c, b, 0.5), rf.where(c, -np.inf, a)]
        picked += [rf.where(c, 1, 2), rf.where(c, 0.5, 1), rf.where(c, a, b), rf.where(True, a, 0)]
        clipped = [rf.clip_by_value(a, -1, 0.5), rf.clip_by_value(b, 0, 3)]
        clipped += [rf.clip_by_value(a, row, 1.0), rf.clip_by_value(a, None, 0.0)]
        return [*picked, *clipped, rf.lerp(a, row, 0.25), a.copy_masked(7.0)]

    batch.check(function, target)


def test_constants(target):
    batch, (size, time, feature) = frames("float32")
    pair, wide = Dim(2, name="pair"), Dim(300, name="wide")
    table = batch.rng.standard_normal((300, 2))

    def function(a):
        return [
            rf.zeros([size, time]),
            rf.ones_like(a),
            rf.full(dims=[time, size], fill_value=7),
            rf.constant(True, dims=[pair]),
            rf.convert_to_tensor(2**40, dtype="int64"),
            rf.convert_to_tensor([1e-7, -np.inf], dims=[pair], dtype="float32"),
            rf.convert_to_tensor([np.nan, 1e22], dims=[pair], dtype="float64"),
            rf.convert_to_tensor([[1, 200]], dims=[Dim(1), pair], dtype="uint8"),
            rf.convert_to_tensor([True, False], dims=[pair]),
            rf.convert_to_tensor(table, dims=[wide, pair], dtype="bfloat16"),
            rf.convert_to_tensor(table.T, dims=[pair, wide], dtype="float32"),
            rf.range_over_dim(feature, dtype="float32"),
            rf.range_over_dim(time) * 2,
            rf.sequence_mask([size, time]),
            rf.one_hot(rf.range_over_dim(pair)),
        ]

    batch.check(function, target)


def test_adding_and_moving_axes(target):
    batch, (size, time, feature) = frames("float32")
    one, heads = Dim(1, name="one"), Dim(3, name="heads")
    batch.add("row", [size, feature])

    def function(a, row):
        return [
            a,
            a.copy_transpose([feature, size, time]),
            rf.expand_dims(row, [time, heads]),
            rf.squeeze(rf.expand_dim(a, one), one),
            row.copy_compatible_to_dims([size, one, feature]).copy_squeeze_axes([1]),
            row.copy_add_dim_by_tag(heads, unbroadcast=True, axis=1),
            row.copy_add_dim_by_tag(time, unbroadcast=True, axis=1) + a,
            rf.stop_gradient(rf.copy(a)),
        ]

    batch.check(function, target)
