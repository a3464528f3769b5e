"""RF's functions that ask for gradients or change them, against PyTorch's autograd."""

import re

import pytest
import returnn.frontend as rf
import torch
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Dim

from harness import Batch, assert_close
from rf_mlir import CompileError

F, G = Dim(4, name="feature"), Dim(4, name="other")


@pytest.fixture
def batch():
    batch = Batch(3)
    batch.time = batch.dynamic("time", [4, 1, 2])
    batch.add("x", [batch.batch, batch.time, F])
    batch.add("labels", [batch.batch, batch.time], dtype="int32", sparse_dim=F)
    return batch


def total(y):
    return rf.reduce_sum(rf.sin(y), axis=y.dims)


def check(batch, cases, target, make_model=lambda: None):
    """Each case gives a tensor, and those to differentiate it with respect to."""

    def gradients(model):
        def function(x, labels):
            rf.set_requires_gradient(x)
            results = {}
            with torch.enable_grad():
                for case in cases:
                    y, *sources = case(x=x, labels=labels, model=model)
                    for number, source in enumerate(sources):
                        results[f"{case.__name__}{number}"] = rf.gradient(total(y), source)
            return results

        return function

    model = make_model()
    actual = batch.run(gradients(model), target, model=model)
    for key, expected in batch.eager(gradients(model)).items():
        assert_close(actual[key], expected.detach(), key, 1e-4)


def computed(x, **_):
    hidden = rf.tanh(x)
    twin = rf.tanh(x)
    return hidden * twin + hidden, hidden, twin, x


def copied(x, **_):
    hidden = rf.tanh(x)
    turned, cloned = hidden.copy_transpose(hidden.dims[::-1]), rf.copy(hidden)
    return hidden * 2 + turned * turned + cloned * 3 + hidden.copy(), hidden, turned, cloned


def renamed(x, **_):
    hidden = x * 2
    other, _ = rf.replace_dim(hidden, in_dim=F, out_dim=G)
    return rf.reduce_sum(other * other, axis=G) + rf.reduce_max(hidden, axis=F), hidden


def constant(x, **_):
    two = rf.convert_to_tensor(2.0)
    rf.set_requires_gradient(two)
    return x * two + x * x * 2.0, two


def stopped(x, **_):
    return rf.stop_gradient(x) * x + rf.scaled_gradient(x, 0.0), x


def scoped(x, **_):
    hidden = rf.tanh(x)
    with rf.stop_gradient_scope():
        fixed, same = rf.exp(hidden) + x, hidden.copy()
        with torch.enable_grad():
            lifted = x * x
    with torch.no_grad():
        mean, _ = rf.moments(x, axis=F)
    with rf.gradient_checkpoint_scope():
        recomputed = hidden * x
    return fixed * x + same + lifted + mean + recomputed * x, x


def handed_on(x, **_):
    """The scope stops what eager code computes, but not what it only refers to."""
    hidden = rf.tanh(x)
    frames = TensorArray.unstack(hidden, axis=F)
    with rf.stop_gradient_scope():
        other, _ = rf.replace_dim(hidden, in_dim=F, out_dim=G)
        same = rf.replace_dim_v2(other, in_dim=G, out_dim=F)
        pushed = TensorArray(x.copy_template()).push_back(hidden)[0] + frames[1]
        unstacked, stacked = TensorArray.unstack(hidden, axis=F), frames.stack(axis=F)
    return same + pushed * 2 + unstacked[2] + stacked * x, x


def scaled(x, **_):
    scale = rf.cast(rf.range_over_dim(F), "float32") - 1
    shifted = rf.scaled_gradient_ext(x * 2, scale=scale, shift=0.25)
    return rf.scaled_gradient(x, -0.5) + shifted, x


def smoothed(x, labels, **_):
    log_probs = rf.log_softmax(x, axis=F)
    plain = rf.label_smoothed_log_prob_gradient(log_probs, 0.1, axis=F)
    partial = rf.label_smoothed_log_prob_gradient(log_probs, 0.2, axis=F, exclude_labels=[0])
    return rf.gather(plain + partial, indices=labels), x


def magnitude(x, **_):
    return rf.abs(rf.make_complex(rf.relu(x), rf.relu(x - 1))), x


def second_order(x, **_):
    return rf.gradient(total(x * x), x), x


def test_gradients_are_those_of_eager_code(batch, target):
    cases = computed, copied, renamed, constant, stopped, scoped, scaled, smoothed, magnitude
    check(batch, [*cases, handed_on, second_order], target)


def test_branches_and_loops(batch, target):
    def across(x, **_):
        hidden = rf.cond(total(x) < 99, lambda: rf.tanh(x), lambda: rf.stop_gradient(x))
        _, state = rf.while_loop(
            lambda s: s[0] < 3,
            lambda s: (s[0] + 1, rf.sin(s[1]) * x),
            (rf.constant(0, dims=[]), hidden),
        )
        return state, hidden, x

    def within(x, **_):
        def descend(state):
            step, point = state[0], rf.stop_gradient(state[1])
            rf.set_requires_gradient(point)
            slopes = rf.gradient(total(point * x), point) + rf.gradient(total(point * x), x)
            return step + 1, point - 0.1 * slopes

        _, point = rf.while_loop(lambda s: s[0] < 2, descend, (rf.constant(0, dims=[]), x))
        slope = rf.cond(total(x) < 99, lambda: rf.gradient(total(x * 2), x), lambda: x)
        return rf.stop_gradient(point + slope) * x, x

    check(batch, [across, within], target)


def test_parameters(batch, target):
    def make_model():
        model = rf.Module()
        model.linear, model.offset = rf.Linear(F, G), rf.Parameter([F])
        model.mean = rf.RunningMean([F], alpha=0.5, update_only_in_train=False)
        model.norm = rf.BatchNorm(F, use_mask=True)
        return batch.randomize(model)

    def weights(x, model, **_):
        return model.linear(x), model.linear.weight, model.linear.bias

    def assigned(x, model, **_):
        with torch.no_grad():
            model.offset.assign_add(1.0)
        model.offset.assign(rf.reduce_mean(x, axis=x.dims[:2]) * model.offset)
        return x * model.offset, x, model.offset

    def statistics(x, model, **_):
        with rf.get_run_ctx().train_flag_ctx(True):
            return model.norm(x) * model.mean(x), x, model.norm.gamma

    check(batch, [weights, assigned, statistics], target, make_model)


def test_the_gradients_of_all_parameters_take_one_sweep(batch):
    model = batch.randomize(rf.Linear(F, G))

    def function(x, labels):
        with torch.enable_grad():
            y = total(model(x))
            return [rf.stop_gradient(rf.gradient(y, p)) for p in (*model.parameters(), model.bias)]

    batch.check(function, "interpreter", model=model)
    assert batch.compile(function, "interpreter", model=model).text.count("rf.gradient") == 1


def test_noise_passes_no_gradient_to_its_size(batch):
    def function(x, labels):
        size = total(x) ** 2
        return rf.gradient(total(rf.random_normal([F], stddev=size)) + 3 * size, size)

    assert batch.run(function, "interpreter")["output"].item() == 3


def test_a_program_without_gradients_has_no_trace_of_them(batch):
    def text(mark):
        def function(x, labels):
            return rf.exp(mark(x) + 1)

        return re.sub(r"loc\(.*", "", batch.compile(function, "interpreter").text)

    def mark(x):
        rf.set_requires_gradient(x)
        with rf.stop_gradient_scope():
            return rf.scaled_gradient(rf.stop_gradient(rf.copy(x)), rf.tanh(x))

    assert text(mark) == text(lambda x: x)


def through_state(x):
    def body(state):
        return state[0] + 1, rf.gradient(total(state[1]), x)

    return rf.while_loop(lambda s: s[0] < 2, body, (rf.constant(0, dims=[]), x * 2))[1]


OUTSIDE = rf.convert_to_tensor(torch.ones(4), dims=[F])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: rf.gradient(total(x * OUTSIDE), OUTSIDE), "is not an input"),
        (lambda x: rf.gradient(total(x), rf.cast(x, "int32")), "only floats"),
        (lambda x: rf.gradient(rf.stop_gradient(total(x)), x), "has no gradient"),
        (lambda x: rf.gradient(total(x), rf.convert_to_tensor(1.0)), "set_requires"),
        (through_state, "through what the loop carries"),
    ],
)
def test_errors(batch, function, message):
    with pytest.raises(CompileError, match=rf"test_gradient_functions.py:\d+: .*{message}"):
        batch.compile(lambda x, labels: function(x), "interpreter")
