"""Random numbers have their distribution, and depend on the seed and the position alone."""

import itertools
import math

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.frontend import rand
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Dim

import rf_mlir
from harness import FLOATS, GPU, Batch, assert_close, widen

F, ROWS, COLUMNS = Dim(20, name="feature"), Dim(300, name="rows"), Dim(300, name="columns")


@pytest.fixture(autouse=True)
def _seed():
    rf.set_random_seed(1)


def draw(function, target="cpu", **options):
    return Batch().run(function, target, **options)


def assert_distribution(samples, cdf):
    """The test of Kolmogorov and Smirnov, which true samples fail once in 10000 times."""
    shares = cdf(np.sort(widen(samples).ravel()))
    steps = (np.arange(shares.size) + 0.5) / shares.size
    assert np.abs(shares - steps).max() < 2.3 / math.sqrt(shares.size)


def assert_independent(a, b):
    for power in (1, 2):
        correlation = np.corrcoef(np.ravel(a) ** power, np.ravel(b) ** power)[0, 1]
        assert abs(correlation) < 4.5 / math.sqrt(np.size(a))


def normal_cdf(x):
    return torch.special.ndtr(torch.as_tensor(x, dtype=torch.float64)).numpy()


def truncated_cdf(low, high):
    return lambda x: (normal_cdf(x) - normal_cdf(low)) / (normal_cdf(high) - normal_cdf(low))


def test_distributions():
    dims = [ROWS, COLUMNS]
    results = draw(
        lambda: {
            "uniform": rf.random_uniform(dims, minval=-1, maxval=3),
            "double": rf.random_uniform(dims, dtype="float64"),
            "half": rf.random_uniform(dims, dtype="float16", minval=1, maxval=2),
            "normal": rf.random_normal(dims, mean=1, stddev=2),
            "truncated": rf.random_truncated_normal(dims, mean=1, stddev=2),
            "tail": rf.random_truncated_normal(dims, minval=2.5, maxval=math.inf),
            "integers": rf.random_uniform(dims, dtype="int32", minval=-2, maxval=5),
            "labels": rf.random_uniform(dims, sparse_dim=F),
        }
    )
    assert_distribution(results["uniform"], lambda x: (x + 1) / 4)
    assert_distribution(results["double"], lambda x: x)
    assert len(np.unique(results["double"])) == 90000
    assert_distribution(results["half"], lambda x: x - 1)
    assert results["half"].max() < 2
    assert_distribution((results["normal"] - 1) / 2, normal_cdf)
    assert 3.5 < np.abs(results["normal"] - 1).max() / 2 < 6
    assert_distribution((results["truncated"] - 1) / 2, truncated_cdf(-2, 2))
    assert np.abs(results["truncated"] - 1).max() <= 4
    assert_distribution(results["tail"], truncated_cdf(2.5, math.inf))
    for name, low, count in (("integers", -2, 7), ("labels", 0, 20)):
        counts = np.bincount(results[name].ravel() - low)
        assert len(counts) == count
        assert np.abs(counts - 90000 / count).max() < 4.5 * math.sqrt(90000 / count)


def test_positions_draws_calls_and_seeds_are_independent():
    def function():
        return [rf.random_uniform([ROWS, COLUMNS]) for _ in range(2)]

    run = Batch().compile(function, "cpu")
    first, second = run({}), run({})
    rf.set_random_seed(2)
    x = first["0"]
    for a, b in itertools.combinations([*first.values(), *second.values(), draw(function)["0"]], 2):
        assert_independent(a, b)
    assert_independent(x[1:], x[:-1])
    assert_independent(x[:, 1:], x[:, :-1])
    assert_independent(x[1:, :-1], x[:-1, 1:])
    upper = np.triu_indices(300, 1)
    assert_independent(x[upper], x.T[upper])

    rf.set_random_seed(1)
    again = Batch().compile(function, "cpu", threads=3)
    for expected in (first, second):
        assert_close(again({})["1"], expected["1"], tolerance=0)


@pytest.mark.parametrize("target", ["cpu", GPU])
def test_all_targets_and_paddings_give_the_same_numbers(target):
    batch = Batch(3)
    time = batch.dynamic("time", [5, 0, 9])
    dims = [batch.batch, time, F]
    batch.add("x", dims)

    def function(x):
        return [
            *(rf.random_uniform(dims, dtype=dtype, minval=-1, maxval=2) for dtype in FLOATS),
            rf.random_uniform(dims, dtype="int32", maxval=time.get_size_tensor()),
            rf.random_uniform([], dtype="uint8", maxval=256),
            rf.dropout(x, 0.3, on_forward=True).copy_transpose(dims[::-1]),
            rf.random_normal(dims),
            rf.random_truncated_normal(dims),
        ]

    expected, run = batch.run(function, "interpreter"), batch.compile(function, target)
    for key, value in run(batch.raw("poisoned")).items():
        assert_close(value, expected[key], key, None if key in ("7", "8") else 0)
    alone = batch.sequence(0).run(function, target)
    assert_close(alone["2"][0], expected["2"][0, :5], tolerance=0)


def test_dropout():
    batch = Batch()
    batch.add("x", [ROWS, COLUMNS], np.ones((300, 300)))
    outside = rf.ones([ROWS])

    def function(x):
        results = {"off": rf.dropout(x, 0.25), "outside": rf.dropout(outside, 0.5, on_forward=True)}
        with rf.get_run_ctx().train_flag_ctx(True):
            return results | {"on": rf.dropout(x, 0.25), "rows": rf.dropout(x, 0.25, axis=ROWS)}

    run = batch.compile(function, "cpu")
    results = {key: value.numpy() for key, value in run(batch.raw()).items()}
    assert np.all(results["off"] == 1)
    assert_close(np.unique(results["on"]), [0, 4 / 3])
    assert abs(results["on"].mean() - 1) < 0.01
    assert np.all(results["rows"] == results["rows"][:, :1]) and results["rows"].std() > 0.4
    assert np.any(run(batch.raw())["outside"].numpy() != results["outside"])


def test_choices(target):
    batch = Batch(2)
    classes, samples = batch.dynamic("classes", [4, 2]), Dim(1500, name="samples")
    batch.add("probs", [batch.batch, classes], [[0, 1, 3, 0], [0.5, 0.5, 0, 0]])

    def function(probs):
        dims = [samples, batch.batch]
        distinct = rf.random_choice_without_replacement(
            log_probs=rf.log(probs), axis=classes, num_samples_dim=Dim(2, name="pair")
        )
        return rf.random_choice_with_replacement(dims, probs=probs, axis=classes), distinct

    run = batch.compile(function, target)
    results = run(batch.raw("poisoned"))
    shares = np.array([np.bincount(row, minlength=4) for row in results["0"].T]) / 1500
    expected = np.array([[0, 0.25, 0.75, 0], [0.5, 0.5, 0, 0]])
    assert np.all(np.abs(shares - expected) <= 0.05 * (expected > 0))
    assert_close(np.sort(results["1"]), [[1, 2], [0, 1]])
    with pytest.raises(rf_mlir.InputError, match="not all 0"):
        run(batch.raw() | {"probs": torch.zeros(2, 4)})


def test_seeds_and_states_within_a_program():
    def function():
        state, first = rf.get_random_state(), rf.random_normal([F])
        rf.set_random_state(state)
        results = {"first": first, "repeated": rf.random_normal([F])}
        results["static"] = rf.random_normal([F], static=True)
        results["other static"] = rf.random_normal([F], static=True)
        state = rf.get_random_state()
        rf.set_random_seed(5)
        results["seeded"] = rf.random_normal([F])
        rf.set_random_state(state)
        return results

    before = rand._step_rnd_seed, rand._step_rnd.get_state()[1].tolist(), rf.get_random_state()
    run = Batch().compile(function, "interpreter")
    after = rand._step_rnd_seed, rand._step_rnd.get_state()[1].tolist(), rf.get_random_state()
    assert before == after
    one, two = run({}), run({})
    assert np.all(one["first"] == one["repeated"]) and np.all(one["first"] != two["first"])
    assert np.all(one["static"] == two["static"]) and np.all(one["static"] != one["other static"])
    assert np.all(one["seeded"] == two["seeded"])


def test_each_iteration_draws_anew(target):
    def function():
        def body(state):
            step, rows = state
            return step + 1, rows.push_back(rf.random_uniform([F]))

        rows = TensorArray(rf.zeros([F]).copy_template())
        _, rows = rf.while_loop(lambda state: state[0] < 3, body, (rf.constant(0, dims=()), rows))
        return rows.stack(axis=Dim(3, name="steps")), rf.random_uniform([F])

    run = Batch().compile(function, target)
    looped = [row for results in (run({}), run({})) for row in (*results["0"], results["1"])]
    unrolled = draw(lambda: [rf.random_uniform([F]) for _ in range(8)], "interpreter")
    assert_close(np.array(looped), np.array(list(unrolled.values())), tolerance=0)


def test_jit_follows_the_seeds_of_its_caller():
    def function(x):
        noise = rf.random_uniform(x.dims)
        return rf.while_loop(
            lambda state: state[0] < 2,
            lambda state: (state[0] + 1, state[1] + rf.random_uniform(x.dims)),
            (rf.constant(0, dims=()), x + noise),
        )[1]

    first, second, x = rf_mlir.jit(function), rf_mlir.jit(function), rf.zeros([ROWS])
    results = [jitted(x).raw_tensor.numpy() for jitted in (first, first, second)]
    for a, b in itertools.combinations(results, 2):
        assert_independent(a, b)
    rf.set_random_seed(1)
    assert np.array_equal(second(x).raw_tensor, results[0])
    assert first.compilations == second.compilations == 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: rf.random([F], distribution="gamma"), "unknown mode 'gamma'"),
        (lambda: rf.random([F], distribution="uniform", dtype="int32"), "need a maxval"),
        (lambda: rf.random([F], distribution="uniform", mean=1), "has no mean or stddev"),
        (lambda: rf.random_uniform([F], dtype="int32", maxval=0), "parameters 0 and 0"),
        (lambda: rf.random_normal([F], stddev=-1), "parameters 0.0 and -1"),
        (lambda: rf.random_normal([F], dtype="int32"), "cannot draw int32 from a normal"),
        (lambda: rf.random_normal([F], seed=1), "only with static=True"),
        (lambda: rf.random_truncated_normal([F], minval=3), "two ascending numbers"),
        (lambda: rf.random_uniform([F], maxval=rf.ones([ROWS])), "which the result lacks"),
    ],
)
def test_errors(function, message):
    with pytest.raises(rf_mlir.CompileError, match=rf"test_random_numbers\.py:\d+.*{message}"):
        draw(function, "interpreter")
