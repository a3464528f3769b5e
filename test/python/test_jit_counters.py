"""The step, the epoch and RETURNN's seed as run-time values of a jitted function."""

import math

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim, Tensor

import rf_mlir
from jit_harness import F, assert_close, interpreted, random

pytestmark = pytest.mark.usefixtures("seeded_inference")

COUNTERS = [(0, 1), (1, 1), (7, 2), (8, 4), (1500, 5), (3000, 5)]


@pytest.fixture(autouse=True)
def _own_run_context(monkeypatch):
    monkeypatch.setattr(rf.run_ctx, "_run_ctx", None)


def check_at_all_counters(jitted, *args):
    for step, epoch in COUNTERS:
        rf.init_train_step_run_ctx(step=step, epoch=epoch)
        for actual, expected in zip(jitted(*args), jitted.function(*args), strict=True):
            if isinstance(expected, Tensor):
                assert_close(actual, expected)
            else:
                assert (type(actual), actual) == (type(expected), expected)


def test_arithmetic_and_schedules_need_one_compilation(target):
    schedule = rf.PiecewiseLinearStepwiseScheduler({0: 1.0, 1000: 0.1, 2000: 0.01})

    @rf_mlir.jit(target=target)
    def function(x):
        context = rf.get_run_ctx()
        step, epoch = context.step, context.epoch
        return (
            x * step + 0.9**epoch / np.float64(3),
            (1 - epoch) * rf.cast(x, "float16"),
            rf.reduce_sum(rf.cast(x, "float16"), axis=F) * (0.5 * epoch),
            rf.where(step % 2 == 0, x, -epoch),
            rf.cast(rf.range_over_dim(F), "int16") < step,
            rf.gather(x, indices=step % 3, axis=F),
            rf.constant(epoch / 4, dims=[F]),
            context.get_step_tensor(),
            context.get_epoch_tensor() * 2,
            schedule(),
            round(step / 7) + 1,
            x * (np.float32(0.5) * step) + (step * np.int64(2)),
            rf.convert_to_tensor(step * np.int64(2)),
            *divmod(step, 3),
            *divmod(7, epoch),
            (1 << epoch) + math.trunc(step / 2),
            x if step not in (None, "auto") else None,
        )

    check_at_all_counters(function, random(F))
    assert function.compilations == 1


def test_a_float64_tensor_gets_all_digits():
    function = interpreted(lambda x: x * (rf.get_run_ctx().epoch / 3))
    x = rf.ones([F], dtype="float64")
    assert function(x).raw_tensor.tolist() == [1 / 3] * 3


@pytest.mark.parametrize(
    ("function", "compilations"),
    [
        (lambda x, step, epoch: x + step if epoch > 3 else x, 2),
        (lambda x, step, epoch: x * min(step / 1000, 1.0), 2),
        (lambda x, step, epoch: rf.cond(step > 7, lambda: "late", lambda: "early"), 2),
        (lambda x, step, epoch: x / step if step else x * 1 / (1 + step), 2),
        (lambda x, step, epoch: x * {2: 0.5}.get(epoch, 2.0), 4),
        (lambda x, step, epoch: x * math.exp(-epoch), 4),
        (lambda x, step, epoch: x * float(np.interp(epoch, [1, 5], [0, 1])), 4),
        (lambda x, step, epoch: f"{epoch:03}", 4),
        (lambda x, step, epoch: Dim(epoch, name="made").dimension, 4),
        (lambda x, step, epoch: rf.slice(x, axis=F, size=epoch // 2)[1].dimension, 3),
        (lambda x, step, epoch: rf.gather(x, indices=epoch % 2 - 1, axis=F), 2),
        (lambda x, step, epoch: x * epoch.bit_length(), 6),
    ],
)
def test_python_gets_the_values_that_it_needs(function, compilations):
    jitted = interpreted(lambda x: [function(x, rf.get_run_ctx().step, rf.get_run_ctx().epoch)])
    check_at_all_counters(jitted, random(F))
    assert jitted.compilations <= compilations


def test_a_comparison_may_switch_gradients():
    model, x = rf.Linear(F, F), random(F)

    @interpreted
    def function():
        step = rf.get_run_ctx().step
        with torch.set_grad_enabled(step > 7):
            return model(x) * step

    for step, _ in COUNTERS:
        rf.init_train_step_run_ctx(step=step)
        assert_close(function(), function.function())
        assert function().raw_tensor.requires_grad == (step > 7)
    assert function.compilations == 2


def test_a_schedule_at_0_acts_as_a_plain_0():
    model, ones = rf.Linear(F, F), rf.ones([Dim(2000, name="many")], dtype="bfloat16")

    @interpreted
    def function(x):
        rate = rf.get_run_ctx().step / 4
        return rf.dropout(ones, rate), rf.scaled_gradient(model(x), -rate)

    for step in range(3):
        rf.init_train_step_run_ctx(step=step)
        with torch.enable_grad():
            dropped, scaled = (result.raw_tensor for result in function(random(F)))
        assert dropped.max().item() == pytest.approx(4 / (4 - step), rel=0.01)
        assert scaled.requires_grad == (step > 0)
    assert function.compilations == 2
    rf.init_train_step_run_ctx(step=4)
    with torch.enable_grad(), pytest.raises(rf_mlir.CompileError, match="keep_prob must be"):
        function(random(F))


def test_the_error_of_a_later_step_is_that_of_eager_code():
    function = interpreted(lambda x: x * (1 / (2 - rf.get_run_ctx().epoch)))
    function(random(F))
    rf.init_train_step_run_ctx(epoch=2)
    with pytest.raises(ZeroDivisionError):
        function(random(F))


def test_static_random_numbers_follow_the_seed_without_a_compilation():
    @interpreted
    def draw():
        first = [rf.random_normal([F], static=True) for _ in range(2)]
        rf.set_random_seed(1)
        return [*first, rf.random_normal([F], static=True)]

    runs = []
    for seed in (1, 2, 1):
        rf.set_random_seed(seed)
        runs.append([tuple(x.raw_tensor.tolist()) for x in draw()])
    assert draw.compilations == 1
    assert runs[0] == runs[2]
    assert runs[0][0] == runs[0][2] == runs[1][2]
    assert len({*runs[0], *runs[1]}) == 4


@pytest.mark.filterwarnings("ignore:this reads the padding")
def test_specaugment_follows_its_schedule():
    batch, features = Dim(64, name="batch"), Dim(20, name="features")
    time = Dim(rf.convert_to_tensor(torch.arange(64, dtype=torch.int32) + 60, dims=[batch]))
    x = rf.ones([batch, time, features], feature_dim=features)
    augment = rf_mlir.jit(lambda x: rf.audio.specaugment(x, spatial_dim=time, steps=(5, 10, 15)))

    def kept(function):
        return rf.reduce_mean(function(x), axis=x.dims).raw_tensor.item()

    for step in (0, 5, 10, 15):
        rf.init_train_step_run_ctx(step=step)
        assert kept(augment) == pytest.approx(kept(augment.function), abs=0.07 if step else 1e-6)
    assert augment.compilations == 1
