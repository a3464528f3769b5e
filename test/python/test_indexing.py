"""Scatter against NumPy on each bucket alone, and gather against eager RETURNN."""

import numpy as np
import pytest
import returnn.frontend as rf
from returnn.config import Config, global_config_ctx
from returnn.frontend import scatter_logsumexp
from returnn.tensor import Dim

from harness import FLOATS, Batch, assert_close, remarks_on

MODES = ["sum", "max", "min", "mean", "logsumexp", "logmeanexp", "argmax"]


def reduce_bucket(mode, rows, positions, dtype, fill):
    """The result for the `rows` that came from `positions`."""
    if len(rows):
        if mode == "argmax":
            return positions[rows.argmax(0)]
        if mode.startswith("log"):
            return np.logaddexp.reduce(rows, 0) - (mode == "logmeanexp") * np.log(len(rows))
        return rows.sum(0, dtype=rows.dtype) if mode == "sum" else getattr(rows, mode)(0)
    low, high = (-np.inf, np.inf) if dtype in FLOATS else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    empty = {"sum": 0, "mean": 0, "min": high, "argmax": -1}.get(mode, low)
    return np.full(rows.shape[1:], empty if fill is None else fill)


def check_scatter(
    target, dtype="float32", order="BTF", lengths=(23, 0, 1, 9), features=19, fill=None
):
    batch = Batch(len(lengths))
    counts = [(length + 2) // 3 + 1 for length in lengths]
    dims = {"B": batch.batch, "T": batch.dynamic("T", lengths), "F": Dim(features, name="F")}
    segment = batch.dynamic("segment", counts)
    x = batch.add("x", [dims[name] for name in order], dtype=dtype)
    x = x.transpose([order.index(name) for name in "BTF"])
    indices = batch.rng.integers(np.array(counts)[:, None], size=x.shape[:2])
    batch.add("indices", [batch.batch, dims["T"]], indices, "int32", sparse_dim=segment)
    batch.add("labels", [batch.batch, segment])
    modes = [mode for mode in MODES if dtype in FLOATS or not mode.startswith("log")]

    def function(x, indices, labels):
        arguments = {"indices": indices, "indices_dim": dims["T"], "fill_value": fill}
        return {mode: rf.scatter(x, mode=mode, **arguments) for mode in modes}

    results = batch.run(function, target)
    for mode in modes:
        expected = np.zeros((len(lengths), max(counts), features), object)
        for b, length in enumerate(lengths):
            for bucket in range(counts[b]):
                members = np.flatnonzero(indices[b, :length] == bucket)
                expected[b, bucket] = reduce_bucket(mode, x[b, members], members, dtype, fill)
        assert_close(results[mode], expected.tolist(), mode)
        assert_close(results[f"{mode}:size1"], counts)


@pytest.mark.parametrize("dtype", [*FLOATS, "int8", "int32", "int64"])
def test_scatter_in_each_dtype(dtype, target):
    check_scatter(target, dtype)


@pytest.mark.parametrize("order", ["TBF", "BFT"])
def test_scatter_with_a_fill_in_other_orders(order, target):
    check_scatter(target, order=order, fill=7)


@pytest.mark.parametrize("order", ["BTF", "TBF", "BFT"])
@pytest.mark.parametrize("lengths", [(701, 0, 1, 333), (2003,)])
def test_scatter_large(order, lengths):
    check_scatter("cpu", order=order, lengths=lengths, features=131)


def frames(lengths=(7, 1, 4), features=11):
    batch = Batch(len(lengths))
    dims = batch.batch, batch.dynamic("time", lengths), Dim(features, name="feature")
    batch.add("x", dims)
    return batch, *dims


def test_scatter_functions(target):
    batch, size, time, feature = frames()
    classes = Dim(4, name="classes")
    batch.add("by_time", [size, time], dtype="int64", sparse_dim=classes)
    batch.add("by_feature", [feature], dtype="int32", sparse_dim=classes)

    def function(x, by_time, by_feature):
        # scatter_logsumexp was imported by name before the trace.
        functions = rf.scatter, rf.scatter_mean, scatter_logsumexp, rf.scatter_logmeanexp
        return [
            *(f(x, indices=by_time, indices_dim=time) for f in functions),
            *(f(x, indices=by_feature, indices_dim=feature) for f in functions),
            rf.scatter_argmax(x, indices=by_time, indices_dim=time, invalid_idx=-5),
            rf.scatter_count(indices=by_time, indices_dim=time),
            rf.scatter(x, indices=by_time, indices_dim=[size, time]),
        ]

    batch.check(function, target)


def test_scatter_into_several_dims(target):
    batch, size, time, _ = frames()
    rows, columns, cells = Dim(2, name="rows"), Dim(3, name="columns"), Dim(6, name="cells")
    batch.add("indices", [size, time], dtype="int32", sparse_dim=cells)

    def function(x, indices):
        return {
            f"{mode} {name}": rf.scatter(
                x, indices=indices, indices_dim=time, mode=mode, out_dim=out
            )
            for mode in MODES
            for name, out in (("flat", cells), ("split", [rows, columns]))
        }

    results = batch.run(function, target)
    for mode in MODES:
        assert_close(results[f"{mode} split"], results[f"{mode} flat"].reshape(3, 2, 3, 11), mode)


def test_scatter_with_a_tensor_as_fill(target):
    batch, size, time, _ = frames(features=1)
    batch.add("fill", [size], [10, 20, 30])

    def function(x, fill):
        indices = rf.zeros([size, time], dtype="int32")
        return rf.scatter(x, indices=indices, indices_dim=time, out_dim=Dim(2), fill_value=fill)

    assert_close(batch.run(function, target)["output"][:, 1, 0], [10, 20, 30])


@pytest.mark.filterwarnings("ignore:this reads the padding")
@pytest.mark.parametrize("use_mask", [False, True])
def test_scatter_under_old_behavior_gives_returnns_numbers(use_mask, target):
    batch, size, time, _ = frames()
    batch.add("indices", [size, time], dtype="int32", sparse_dim=Dim(4, name="classes"))

    def function(x, indices):
        arguments = {"indices": indices, "indices_dim": time}
        filled = [rf.scatter(x, mode=mode, fill_value=2, **arguments) for mode in MODES[:4]]
        return [*filled, *(rf.scatter(x, mode=mode, **arguments) for mode in MODES)]

    with global_config_ctx(
        Config({"rf_use_mask": use_mask, "rf_scatter_use_fixed_masking": False})
    ):
        batch.check(function, target, padding="as given")


@pytest.mark.parametrize(("lengths", "features"), [((7, 1, 4), 11), ((301, 1, 77), 67)])
def test_gather(lengths, features, target):
    batch, size, time, feature = frames(lengths, features)
    picks, hidden = batch.dynamic("picks", [2, 0, 5]), Dim(5, name="hidden")
    batch.add("labels", [size, time], dtype="int64", sparse_dim=feature)
    batch.add("table", [feature, hidden])
    batch.add("positions", [size, picks], batch.rng.integers(-3, 9, (3, 5)), "int32")

    def function(x, labels, table, positions):
        return [
            rf.gather(x, indices=labels),
            rf.gather(table, indices=labels),
            rf.gather(x, indices=positions, axis=time, clip_to_valid=True),
            rf.gather(x, indices=rf.last_frame_position_of_dim(time), axis=time),
            rf.gather(x, indices=0, axis=time),
            rf.gather(x, indices=-2, axis=feature),
            rf.gather(x, indices=5, axis=time, clip_to_valid=True),
            rf.reverse_sequence(x, axis=time),
            *rf.unstack(table, axis=hidden)[:2],
        ]

    batch.check(function, target)


def test_a_negative_index_counts_from_each_sequences_end(target):
    batch = Batch(4)
    time = batch.dynamic("time", [3, 2, 1, 0])
    batch.add("x", [batch.batch, time], np.arange(1, 13))
    results = batch.run(lambda x: [rf.gather(x, indices=i, axis=time) for i in (-1, -2)], target)
    assert_close(results["0"], [3, 5, 7, 0])
    assert_close(results["1"], [2, 4, 0, 0])


@pytest.mark.parametrize("version", [1, 2])
def test_sequences_take_their_lengths_along_to_other_places(version, target):
    b = Batch(3)
    time = b.dynamic("time", [4, 1, 2])
    b.add("x", [b.batch, time])

    def function(x):
        order = (rf.range_over_dim(b.batch) + 1) % 3
        moved = 2 * rf.gather(x, indices=order, axis=b.batch)
        own = Dim(rf.gather(time.get_size_tensor(), indices=order, axis=b.batch), name="own")
        if version == 1:
            return rf.replace_dim(moved, in_dim=time, out_dim=own)[0]
        return rf.replace_dim_v2(moved, in_dim=time, out_dim=own)

    with remarks_on(__file__, target):
        b.check(function, target)
