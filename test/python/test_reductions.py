"""Reductions against NumPy on each sequence alone, and against eager RETURNN."""

import numpy as np
import pytest
import returnn.frontend as rf
from returnn.tensor import Dim

import rf_mlir
from harness import FLOATS, INTEGERS, TOLERANCES, Batch, assert_close

LENGTHS = [37, 0, 1, 18]
ORDERS = ["BTF", "TBF", "BFT", "FTB"]


def frames(dtype="float32", order="BTF", lengths=LENGTHS, features=21):
    """The input x stored in `order`, its dims, and its values over [batch, time, feature]."""
    batch = Batch(len(lengths))
    dims = {"B": batch.batch, "T": batch.dynamic("T", lengths), "F": Dim(features, name="F")}
    values = batch.add("x", [dims[name] for name in order], dtype=dtype)
    return batch, list(dims.values()), values.transpose([order.index(name) for name in "BTF"])


def reduce_rows(mode, rows, dtype):
    """Reduces the first axis, which may be empty."""
    is_float = dtype in FLOATS
    if mode.startswith("arg"):
        return getattr(np, mode)(rows, 0) if len(rows) else np.zeros(rows.shape[1:], int)
    if mode in ("max", "min"):
        limits = (-np.inf, np.inf) if is_float else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return getattr(np, mode)(rows, 0, initial=limits[mode == "min"])
    if mode == "logsumexp":
        return np.logaddexp.reduce(rows.astype(float), 0, initial=-np.inf)
    if mode == "mean":
        return rows.mean(0) if len(rows) else np.full(rows.shape[1:], np.nan)
    return rows.sum(0, dtype=float if is_float else np.int64)


def modes_of(dtype):
    return ["sum", "max", "min", "logsumexp", "argmax", "argmin"] + ["mean"] * (dtype in FLOATS)


def check_reduce(target, dtype, order, lengths=LENGTHS, features=21):
    batch, (size, time, feature), x = frames(dtype, order, lengths, features)
    modes = modes_of(dtype)

    def function(x):
        axes = {"T": (time, [size, feature]), "F": (feature, [size, time])}
        axes |= {"BT": ([size, time], [feature]), "TF": ([time, feature], [size])}
        return {
            f"{mode} {name}": rf.reduce(x, mode=mode, axis=axis).copy_transpose(kept)
            for name, (axis, kept) in axes.items()
            for mode in modes
            if not (name == "BT" and mode.startswith("arg"))
        }

    results = batch.run(function, target)
    sequences = [x[b, :length] for b, length in enumerate(lengths)]
    is_valid = batch.valid([size, time])
    for mode in modes:
        expected = {
            "T": np.stack([reduce_rows(mode, rows, dtype) for rows in sequences]),
            "F": np.where(is_valid, reduce_rows(mode, x.transpose(2, 0, 1), dtype), 0),
            "BT": reduce_rows(mode, x[is_valid], dtype),
            "TF": np.stack([reduce_rows(mode, rows.ravel(), dtype) for rows in sequences]),
        }
        for name, values in expected.items():
            if (actual := results.get(f"{mode} {name}")) is not None:
                tolerance = TOLERANCES.get(actual.dtype, 0) * (x.size**0.5 / 50 + 1)
                assert_close(actual, values, f"{mode} {name}", tolerance)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_reduce_in_each_dtype(dtype, target):
    check_reduce(target, dtype, "BTF")


@pytest.mark.parametrize("order", ORDERS[1:])
def test_reduce_in_each_order(order, target):
    check_reduce(target, "float32", order)


@pytest.mark.parametrize("order", ORDERS[:3])
@pytest.mark.parametrize(("lengths", "features"), [([701, 0, 1, 333], 131), ([9001], 7)])
def test_reduce_large(order, lengths, features):
    check_reduce("cpu", "float32", order, lengths, features)


def test_any_and_all(target):
    batch, (_, time, _), x = frames("bool", lengths=[3, 0, 1, 2])
    results = batch.run(
        lambda x: [rf.reduce_any(x, axis=time), rf.reduce_all(x, axis=time)], target
    )
    sequences = [x[b, :length] for b, length in enumerate([3, 0, 1, 2])]
    assert_close(results["0"], np.stack([rows.any(0) for rows in sequences]))
    assert_close(results["1"], np.stack([rows.all(0) for rows in sequences]))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_statistics(order, dtype, target):
    batch, (size, time, feature), _ = frames(dtype, order, [37, 3, 18])
    batch.add("correction", [size], [0.5, 1, 0], dtype)

    def function(x, correction):
        normalized = [
            f(x, axis=axis) for f in (rf.softmax, rf.log_softmax) for axis in (time, feature)
        ]
        return [
            *normalized,
            *rf.moments(x, axis=feature, correction=1),
            rf.reduce_logmeanexp(x, axis=time),
        ]

    def ragged_moments(x, correction):
        return [*rf.moments(x, axis=[size, time]), *rf.moments(x, axis=time, correction=correction)]

    batch.check(function, target)
    if dtype == "float32":  # RETURNN's masked mean has the precision of float32.
        batch.check(ragged_moments, target)


@pytest.mark.parametrize("order", ORDERS[:3])
def test_statistics_large(order):
    batch, (_, time, feature), _ = frames("float32", order, [701, 2, 333], 131)

    def function(x):
        mean, variance = rf.moments(x, axis=time, correction=1)
        return [mean, variance, rf.softmax(x, axis=time), rf.log_softmax(x, axis=feature)]

    batch.check(function, "cpu")


def test_variance_is_accurate_far_from_zero(target):
    batch, (_, time, _), _ = frames(lengths=[200, 50])
    batch.values["x"] += 3000
    x = batch.values["x"].double().numpy()
    variance = batch.run(lambda x: rf.moments(x, axis=time)[1], target)["output"]
    assert_close(variance, np.stack([x[0].var(0), x[1, :50].var(0)]), tolerance=1e-4)


def test_masked_mean_is_the_padded_mean_times_the_correction_factor(target):
    batch, (_, time, _), x = frames(lengths=[37, 1, 18])

    def function(x):
        factor = rf.masked_fraction_of_shape(time, inverse=True)
        padded_mean = rf.reduce_sum(x, axis=time) / time.get_dim_value_tensor()
        return [rf.reduce_mean(x, axis=time), padded_mean * factor, factor]

    results = batch.run(function, target)
    assert_close(results["2"], [1, 37, 37 / 18])
    assert_close(results["0"], results["1"])
    assert_close(results["0"][2], x[2, :18].mean(0))


def test_counts(target):
    batch, (size, time, feature), _ = frames()

    def function(x):
        assert rf.num_elements_of_shape([feature]) == 21
        assert rf.masked_fraction_of_shape([size, feature]) == 1
        shapes = [time], [size, time], [time, feature], [size]
        counts = [rf.num_elements_of_shape(shape) for shape in shapes]
        padded = rf.num_elements_of_shape([size, time], use_mask=False)
        return [*counts, padded, rf.masked_fraction_of_shape([size, time])]

    results = batch.run(function, target)
    expected = [LENGTHS, [56], [21 * n for n in LENGTHS], [4], [4 * 37], [56 / (4 * 37)]]
    for number, values in enumerate(expected):
        assert_close(results[str(number)].reshape(-1), values)


def test_a_count_does_not_overflow(target):
    batch = Batch(1)
    time = batch.dynamic("time", [50000])
    batch.add("x", [batch.batch, time], dtype="bool")
    count = batch.run(lambda x: rf.num_elements_of_shape([time, Dim(50000)]), target)["output"]
    assert count.tolist() == [2_500_000_000]


def test_cross_entropy(target):
    batch, (size, time, feature), _ = frames()
    batch.add("labels", [size, time], dtype="int32", sparse_dim=feature)

    def function(x, labels):
        return [
            rf.cross_entropy(estimated=x, target=target, axis=feature, estimated_type="logits")
            for target in (labels, rf.softmax(-x, axis=feature))
        ]

    batch.check(function, target)


def unmasked_ops(x, time):
    shifted = rf.tanh(x) + 1
    reduced = [rf.reduce(shifted, mode=mode, axis=time, use_mask=False) for mode in ("mean", "max")]
    return [*reduced, rf.softmax(x, axis=time, use_mask=False)]


@pytest.mark.filterwarnings("ignore:this reads the padding")
def test_without_masks_padding_is_data(target):
    batch, (_, time, _), _ = frames()
    batch.check(lambda x: unmasked_ops(x, time), target, padding="as given")


def test_reading_padding_warns_at_its_line():
    batch, (_, time, _), _ = frames()
    with pytest.warns(rf_mlir.CompilerWarning, match='reads the padding of \\["T"\\]') as caught:
        batch.compile(lambda x: unmasked_ops(x, time), "cpu")
    first_line = unmasked_ops.__code__.co_firstlineno
    assert {(w.filename, w.lineno - first_line) for w in caught} == {(__file__, 2), (__file__, 3)}


@pytest.mark.parametrize("order", ORDERS[:3])
@pytest.mark.parametrize("lengths", [[1501, 0, 700, 1], [5003]])
def test_same_bits_on_any_number_of_threads(order, lengths):
    batch, (size, time, feature), _ = frames("float32", order, lengths, 67)
    buckets = Dim(13, name="buckets")
    batch.add("labels", [size, time], dtype="int32", sparse_dim=buckets)

    def function(x, labels):
        sums = [rf.reduce_sum(x, axis=axis) for axis in (time, feature, x.dims)]
        pooled = rf.scatter(x, indices=labels, indices_dim=time, mode="logsumexp")
        return [*sums, *rf.moments(x, axis=time), rf.softmax(x, axis=time), pooled]

    # Calls with tensors run on PyTorch's threads, and those with arrays on the runtime's own.
    raws = [batch.raw("poisoned"), batch.numpy()] * 2
    functions = [batch.compile(function, "cpu", threads=threads) for threads in (1, 2, 7)]
    first, *others = [run(raw) for run in functions for raw in raws]
    for other in others:
        for key, value in first.items():
            assert value.numpy().tobytes() == np.asarray(other[key]).tobytes(), key
