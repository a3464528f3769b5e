"""Sizes and layouts that reach each way in which kernels are tiled, chunked and stored."""

import itertools

import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim

from harness import GPU, Batch


def ragged(lengths, features):
    batch = Batch(len(lengths))
    dims = {"B": batch.batch, "T": batch.dynamic("time", lengths), "F": Dim(features, name="f")}
    return batch, dims


@pytest.mark.parametrize("layout", ["".join(axes) for axes in itertools.permutations("BTF")])
@pytest.mark.parametrize(
    ("lengths", "features"),
    [([40_003], 3), ([300, 0, 1, 133, 299], 261), ([*range(37)], 300), ([3, 1], 40_001)],
    ids=["one_long", "mixed", "many_short", "wide"],
)
@pytest.mark.parametrize("target", ["cpu", GPU])
def test_every_axis_in_every_layout(layout, lengths, features, target, monkeypatch):
    batch, dims = ragged(lengths, features)
    batch.add("x", [dims[axis] for axis in layout])

    def function(x):
        return [
            rf.log_softmax(x, axis=dims["T"]),
            rf.softmax(x, axis=dims["F"]).copy_transpose(list(dims.values())),
            rf.reduce_sum(rf.abs(x), axis=dims["T"]),
            rf.reduce_mean(rf.square(x), axis=x.dims),
            rf.reduce_argmax(x, axis=dims["F"]),
        ]

    results = batch.check(function, target)
    monkeypatch.setenv("RF_EMULATOR_ORDER", "reversed")
    for key, value in batch.run(function, target, threads=7).items():
        assert torch.equal(value, results[key]), key


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("layout", "features"), [("BTF", 96), ("BTF", 2051), ("BFT", 77)])
def test_results_larger_than_the_cache(layout, features, dtype):
    longest = 17 * 2**20 // (getattr(torch, dtype).itemsize * 3 * features) | 1
    batch, dims = ragged([longest // 2, longest, 5], features)
    batch.add("x", [dims[axis] for axis in layout], dtype=dtype)
    batch.add("y", [dims["F"]], dtype=dtype)
    batch.check(lambda x, y: x * y, "cpu")


@pytest.mark.parametrize("target", ["cpu", GPU])
@pytest.mark.parametrize("buckets", [3, 2500])
@pytest.mark.parametrize("features", [1, 6])
def test_scatter_of_long_sequences(buckets, features, target):
    batch, dims = ragged([5003, 2], features)
    batch.add("x", list(dims.values()))
    batch.add(
        "indices", [dims["B"], dims["T"]], dtype="int32", sparse_dim=Dim(buckets, name="bucket")
    )

    def function(x, indices):
        along = {"indices": indices, "indices_dim": dims["T"]}
        return [rf.scatter(rf.abs(x), **along), rf.scatter_argmax(x, **along)]

    batch.check(function, target)


@pytest.mark.parametrize("features", [9, 17, 65])
@pytest.mark.parametrize(
    ("source", "result"), [("int64", "int32"), ("int32", "int8"), ("float32", "int16")]
)
def test_a_narrowed_last_element_stays_within_its_row(features, source, result):
    batch, dims = ragged([3, 1, 4, 4], features)
    batch.add("x", [dims[axis] for axis in "FBT"], dtype=source)
    batch.add("y", [dims[axis] for axis in "BTF"], dtype=source)
    batch.add("z", [dims["F"]], dtype=source)

    def function(x, y, z):
        order = [dims[axis] for axis in "TBF"]
        return [rf.cast(value, result).copy_transpose(order) for value in (x, y, y + z)]

    batch.check(function, "cpu")
