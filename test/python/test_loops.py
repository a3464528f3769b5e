"""Loops and branches against eager RETURNN."""

import re
import signal

import numpy as np
import pytest
import returnn.frontend as rf
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Dim

import rf_mlir
from harness import Batch, assert_close

feature = Dim(3, name="feature")


def frames(lengths=(4, 1, 6)):
    b = Batch(len(lengths))
    time = b.dynamic("time", lengths)
    b.add("x", [b.batch, time, feature])
    return b, time


def zero():
    return rf.zeros((), dtype="int32")


def repeat(count, body, state):
    """`body` takes the number of the step and the state."""
    return rf.while_loop(lambda s: s[0] < count, lambda s: (s[0] + 1, body(*s)), (zero(), state))[1]


def check_counts(b, function, target, counts=(0, 1, 3)):
    """One compiled function serves each value of the input `n`."""
    b.add("n", [], 0, "int32")
    run = b.compile(function, target)
    for count in counts:
        b.add("n", [], count, "int32")
        actual, expected = run(b.raw("poisoned")), b.eager(function)
        for key, value in expected.items():
            assert_close(actual[key], value, f"{key} for {count}")


def test_a_loop_ends_by_its_data(target):
    b, _ = frames()

    def function(x):
        def is_small(state):
            return rf.reduce_max(rf.abs(state["x"]), axis=x.dims) < 100

        def grow(state):
            return {"x": state["x"] * 1.5 + x, "steps": state["steps"] + 1, "none": None}

        state = rf.while_loop(is_small, grow, {"x": x, "steps": zero(), "none": None})
        return state["x"], state["steps"]

    assert b.check(function, target)["1"] > 3


def test_nested_loops_with_a_branch(target):
    b, time = frames()

    def function(x, n):
        def inner(j, y):
            return rf.cond(
                j % 2 == 0, lambda: rf.tanh(y) + x, lambda: y * rf.reduce_mean(x, axis=time)
            )

        return repeat(n, lambda i, y: repeat(i + 1, inner, y) * 0.5, x)

    check_counts(b, function, target)


def test_a_state_is_carried_in_its_widest_dtype(target):
    b, time = frames()

    def function(x):
        def body(i, label):
            frame = rf.gather(x, indices=label, axis=time, clip_to_valid=True)
            return rf.reduce_argmax(frame, axis=feature)

        return repeat(3, body, rf.zeros([b.batch], dtype="int32", sparse_dim=feature))

    b.check(function, target)


def test_a_dim_that_does_not_change_stays_the_users(target):
    b, time = frames()

    def function(x):
        def body(i, state):
            assert state[1] is time and state[2] is feature
            return state[0] + x, time, feature

        y, *dims = repeat(2, body, (x, time, feature))
        assert dims == [time, feature]
        return y

    b.check(function, target)


@pytest.mark.parametrize("start", ["empty", "ragged"])
def test_a_dim_grows(start, target):
    b, time = frames()

    def function(x, n):
        def body(i, state):
            history, dim = state
            frame = rf.sin(rf.reduce_sum(history, axis=dim) + rf.reduce_mean(x, axis=time))
            return rf.cum_concat_step(frame, prev_accum=history, axis=dim)

        empty = Dim(0, name="history")
        initial = (x, time) if start == "ragged" else (rf.zeros([b.batch, empty, feature]), empty)
        history, dim = repeat(n, body, initial)
        weights = rf.cast(rf.range_over_dim(dim), "float32")
        return rf.reduce_sum(history * weights, axis=dim), dim.get_size_tensor()

    check_counts(b, function, target, (1, 0, 5))


def test_lengths_come_to_vary_over_the_batch(target):
    b, time = frames()

    def function(x):
        def body(i, state):
            frame = rf.gather(x, indices=i, axis=time, clip_to_valid=True)
            longer = rf.cum_concat_step(frame, prev_accum=state[0], axis=state[1])
            keeps = rf.gather(frame, indices=0, axis=feature) > 0
            return rf.nested.mask_nested(longer, mask=keeps, mask_value=state)

        one = Dim(1, name="history")
        history, dim = repeat(6, body, (rf.ones([b.batch, one, feature]), one))
        return history.copy_transpose([b.batch, dim, feature])

    assert len(set(b.check(function, target)["output:size1"].tolist())) > 1


def test_histories_of_different_lengths_change_places_within_one_beam(target):
    b, time = frames()

    def function(x):
        def body(i, state):
            scores = rf.gather(x, indices=i, axis=time, clip_to_valid=True)
            origins = rf.expand_dim((rf.range_over_dim(feature) + 1) % 3, b.batch)
            state = rf.nested.gather_nested(state, indices=rf.set_sparse_dim(origins, feature))
            longer = rf.cum_concat_step(scores, prev_accum=state[0], axis=state[1])
            return rf.nested.mask_nested(longer, mask=scores > 0, mask_value=state)

        empty = Dim(rf.zeros([b.batch, feature], dtype="int32"), name="history")
        history, dim = repeat(5, body, (rf.zeros([b.batch, feature, empty]), empty))
        return history.copy_transpose([b.batch, feature, dim])

    b.check(function, target)


def test_one_dim_in_several_places_may_part(target):
    b, time = frames()

    def function(x):
        def body(i, state):
            once, twice, same = state
            frame = rf.reduce_mean(same[0], axis=same[1])
            for _ in range(2):
                twice = rf.cum_concat_step(frame, prev_accum=twice[0], axis=twice[1])
            return rf.cum_concat_step(frame, prev_accum=once[0], axis=once[1]), twice, same

        return [rf.reduce_sum(y, axis=dim) for y, dim in repeat(2, body, ((x, time),) * 3)]

    results = b.run(function, target)
    total, lengths = results["2"].numpy(), np.array([[4], [1], [6]])
    assert_close(results["0"], total * (1 + 2 / lengths))
    assert_close(results["1"], total * (1 + 4 / lengths))


def test_branches_give_different_dims(target):
    b, time = frames()

    def function(x, n):
        def shorter():
            return rf.slice(x, axis=time, start=1)

        def fixed():
            two = Dim(2, name="two")
            return rf.expand_dim(rf.reduce_max(x, axis=time), two), two

        y, dim = rf.cond(n > 0, shorter, fixed)
        number = rf.cond(n > 0, lambda: 3, lambda: 4)
        return rf.reduce_sum(y, axis=dim), rf.convert_to_tensor(number)

    check_counts(b, function, target, (0, 1))


def test_a_branch_that_is_not_taken_cannot_fail(target):
    b, time = frames()

    def function(x, n):
        def read():
            return rf.gather(rf.reduce_sum(x, axis=time), indices=n, axis=feature)

        return repeat(2, lambda i, y: y + rf.cond(n < 3, read, lambda: y), rf.ones([b.batch]))

    check_counts(b, function, target, (2, 50))


def test_a_dim_of_a_branch_that_is_not_taken_cannot_fail(target):
    b, _ = frames()

    def function(x, n):
        size = n - 2

        def count():
            dim = Dim(size, name="size")
            return rf.reduce_sum(rf.ones([dim]), axis=dim)

        return rf.cond(size >= 0, count, lambda: rf.zeros(())) + rf.cond(
            n > 9, count, lambda: rf.ones(())
        )

    check_counts(b, function, target, (0, 5, 10))


def test_an_assertion_stays_in_its_body(target):
    b, time = frames()
    two = Dim(2, name="two")

    def function(x, n):
        def reshape():
            rf.reshape(x, [time], [two])

        return repeat(n, lambda i, y: (rf.cond(i > 0, reshape, lambda: None), y + 1)[1], zero())

    b.add("n", [], 1, "int32")
    run = b.compile(function, target)
    assert run(b.raw())["output"] == 1
    b.add("n", [], 2, "int32")
    with pytest.raises(rf_mlir.InputError, match="cannot reshape"):
        run(b.raw())


def test_assignments_pass_through_loops_and_branches(target):
    b, _ = frames()
    model = rf.Module()
    model.mean = rf.RunningMean([feature], alpha=0.5, update_only_in_train=False)
    model.calls = rf.Parameter([], "int32", initial=0)

    def function(x):
        def body(i, total):
            rf.cond(i % 2 == 0, lambda: model.calls.assign_add(1), lambda: None)
            return total + model.mean(x * rf.cast(i, "float32"))

        model.calls.assign_add(10)
        return repeat(3, body, rf.zeros([feature])), model.calls + 0

    run = b.compile(function, target, model=model)
    for calls in (12, 24):
        actual, expected = run(b.raw("poisoned")), b.eager(function, model=model)
        assert_close(actual["0"], expected["0"])
        assert actual["1"] == expected["1"] == calls


def test_each_step_draws_the_numbers_that_it_would_without_a_loop(target):
    b, _ = frames()

    def draw():
        return rf.random_uniform([b.batch, feature])

    def in_a_loop(x):
        def body(i, total):
            return total * 2 + rf.cond(i != 1, draw, lambda: total)

        return repeat(4, body, rf.zeros([b.batch, feature])), draw()

    def unrolled(x):
        return (draw() * 3 * 2 + draw()) * 2 + draw(), draw()

    first, second = (b.compile(function, target) for function in (in_a_loop, unrolled))
    for _ in range(2):
        actual, expected = first(b.raw()), second(b.raw())
        for key in "01":
            assert_close(actual[key], expected[key])


def test_what_a_body_caches_is_made_again_after_it(target):
    b, time = frames()
    even = Dim(4, name="even")

    def function(x):
        def use():
            padded, (longer,) = rf.pad(x, axes=[time], padding=[(1, 0)], value=1.0)
            encoding = rf.sinusoidal_positional_encoding(spatial_dim=longer, feat_dim=even)
            y = rf.reduce_sum(rf.combine_bc(padded, "*", encoding), axis=longer)
            return y / rf.cast(longer.get_size_tensor() + time.get_dim_value_tensor(), "float32")

        y = repeat(2, lambda i, y: y + use(), rf.zeros([b.batch, feature, even]))
        y += rf.cond(b.batch.get_dim_value_tensor() > 1, use, use) + use()
        return y.copy_transpose([b.batch, feature, even])

    b.check(function, target)


def test_indices_follow_the_dim_that_they_index(target):
    b, time = frames()

    def function(x):
        def body(i, state):
            y, dim, best = state
            y, dim = rf.cum_concat_step(rf.gather(y, indices=best) * -1.5, prev_accum=y, axis=dim)
            return y, dim, rf.reduce_argmin(y, axis=dim)

        y, _, best = repeat(3, body, (x, time, rf.reduce_argmin(x, axis=time)))
        return rf.gather(y, indices=best)

    x = b.values["x"].numpy()
    for row, (length, results) in enumerate(
        zip((4, 1, 6), b.run(function, target)["output"], strict=True)
    ):
        y = x[row, :length]
        for _ in range(3):
            y = np.concatenate([y, -1.5 * y.min(axis=0, keepdims=True)])
        assert_close(results, y.min(axis=0))


def test_a_failure_on_a_dim_that_became_dynamic_says_so():
    b, _ = frames()
    with pytest.raises(TypeError, match='The loop changes "beam", so these dims are dynamic'):
        b.compile(
            lambda x: repeat(2, lambda i, dim: Dim(dim.dimension + 1), Dim(1, name="beam")),
            "interpreter",
        )


def test_a_carried_dim_is_declared_equal_to_another(target):
    b, time = frames((3, 3))

    def function(x, n):
        def body(i, state):
            return rf.cum_concat_step(rf.cast(i, "float32"), prev_accum=state[0], axis=state[1])

        empty = Dim(rf.zeros([b.batch], dtype="int32"), name="steps")
        positions, steps = repeat(n, body, (rf.zeros([b.batch, empty]), empty))
        steps.declare_same_as(time)
        return rf.reduce_sum(x, axis=feature) * 0 + positions

    b.add("n", [], 3, "int32")
    run = b.compile(function, target)
    assert run(b.raw())["output"].tolist() == [[0, 1, 2]] * 2
    b.add("n", [], 2, "int32")
    with pytest.raises(rf_mlir.InputError, match="count as equal"):
        run(b.raw())


def test_the_program_does_not_grow_with_the_steps():
    b, _ = frames()

    def text(steps):
        run = b.compile(lambda x: repeat(steps, lambda i, y: rf.tanh(y) + x, x), "interpreter")
        return re.sub(r"\d+", "", run.text)

    assert text(2) == text(100_000)
    assert text(2).count("rf.while") == 1


def leak_a_tensor(x, time):
    seen = []
    repeat(2, lambda i, y: (seen.append(y + 1), y)[1], x)
    return seen[-1] * 2


def leak_a_dim(x, time):
    seen = []
    rf.cond(
        zero() < 1, lambda: seen.append(Dim(time.get_size_tensor() // 2, name="half")), lambda: None
    )
    return rf.range_over_dim(seen[-1])


def lose_a_dim(x, time):
    return repeat(2, lambda i, y: rf.slice(y, axis=y.dims[1], step=2)[0], x)


def invalid_op(x, time):
    return repeat(2, lambda i, y: rf.reduce_sum(y, axis=Dim(2, name="other")).missing, x)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (leak_a_tensor, r"a tensor from .*:\d+ is used outside the body of the rf.while_loop at"),
        (leak_a_dim, r'the dim "half" .* is used outside the body of the rf.cond at'),
        (lose_a_dim, r"the state\[1\] has the dims .* a Dim that changes must be in the state too"),
        (invalid_op, r'cannot reduce over "other"'),
        (lambda x, _: repeat(2, lambda i, y: (y, y), x), r"the form \(_, _\) before the body, but"),
        (lambda x, _: repeat(2, lambda i, k: k + 1, 0), r"is 0 before the body, but 1 after it"),
        (lambda x, _: rf.while_loop(lambda y: y < 1, abs, x), "must be a bool without dims"),
        (lambda x, t: rf.cond(zero() < 1, lambda: x, lambda: t), "in the false branch"),
        (lambda x, t: rf.scan(spatial_dim=t, body=max, max_seq_len=2), "takes no cond and no max"),
        (lambda x, _: TensorArray(x.copy_template())[0], "the TensorArray is empty"),
    ],
)
def test_errors_name_the_line_and_the_cause(function, message):
    b, time = frames()
    with pytest.raises(rf_mlir.CompileError, match=rf"test_loops.py:\d+.*{message}"):
        b.compile(lambda x: function(x, time), "interpreter")


def test_a_signal_ends_an_endless_loop():
    b, _ = frames()
    b.add("n", [], 1, "int32")

    def function(x, n):
        return rf.while_loop(lambda s: n > 0, rf.tanh, x)

    run = b.compile(function, "cpu")
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            run(b.raw("poisoned"))
    finally:
        signal.signal(signal.SIGALRM, before)
    b.add("n", [], 0, "int32")
    assert_close(run(b.raw("poisoned"))["output"], b.eager(function)["output"], "the next call")
