"""The norms, and assignments to parameters."""

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim

import rf_mlir
from harness import Batch, assert_close, remarks_on

BATCH = Batch(3)
B, T = BATCH.batch, BATCH.dynamic("time", [5, 1, 3])
F, G, TWO = Dim(6, name="feature"), Dim(4, name="other"), Dim(2, name="two")
BATCH.add("x", [B, T, F])

NORMS = {
    "layer": lambda: rf.LayerNorm(F, with_bias=False),
    "rms": lambda: rf.RMSNorm(F, with_bias=True),
    "group": lambda: rf.GroupNorm(F, num_groups=2),
    "batch": lambda: rf.BatchNorm(F),
    "batch_unmasked": lambda: rf.BatchNorm(F, use_mask=False),
    "batch_plain": lambda: rf.BatchNorm(F, use_mask=False, affine=False),
    "batch_without_statistics": lambda: rf.BatchNorm(F, track_running_stats=False),
}


@pytest.mark.parametrize("name", NORMS)
def test_norm(name, target):
    model = BATCH.randomize(NORMS[name]())
    BATCH.check(lambda x: model(x), target, model=model)


def test_norms_over_time(target):
    model = rf.ModuleList(rf.GroupNormSpatial(F, num_groups=3), rf.Normalize(param_dims=F))
    BATCH.randomize(model)
    BATCH.check(lambda x: [model[0](x, spatial_dim=T), model[1](x, axis=T)], target, model=model)


def check_calls(function, model, target, padding="poisoned"):
    """Each call continues from the one before, and only RETURNN changes the model."""
    before = [parameter.raw_tensor.clone() for parameter in model.parameters()]
    run = BATCH.compile(function, target, model=model)
    calls = [run(BATCH.raw(padding)) for _ in range(3)]
    assert all(map(torch.equal, before, (p.raw_tensor for p in model.parameters())))
    for results in calls:
        expected = BATCH.eager(function, "as given", model)
        assert results.keys() == expected.keys()
        for key, value in expected.items():
            assert_close(results[key], value, key)


def test_running_mean(target):
    model = BATCH.randomize(rf.RunningMean(F, alpha=0.25, update_only_in_train=False))
    check_calls(lambda x: x - model(x) - model(x * 2), model, target)


def test_running_mean_rests_outside_training(target):
    model = rf.RunningMean(F, alpha=0.25, is_prob_distribution=True)
    check_calls(lambda x: x - model(x), model, target)


def trained(model):
    def function(x):
        with rf.get_run_ctx().train_flag_ctx(True):
            y = model(x)
        return [y, model(x)]

    return function


def test_batch_norm_tracks_statistics(target):
    model = BATCH.randomize(rf.BatchNorm(F))
    check_calls(trained(model), model, target)


def test_unmasked_batch_norm_tracks_padding_too(target):
    model = BATCH.randomize(rf.BatchNorm(F, use_mask=False))
    with remarks_on(__file__, target):
        check_calls(trained(model), model, target, padding="as given")


def test_assignments(target):
    model = rf.Module()
    model.table, model.last = rf.Parameter([G, F]), rf.Parameter([F, G], dtype="float64")
    model.calls, model.unread = rf.Parameter([], dtype="int32"), rf.Parameter([F])

    def function(x):
        earlier = model.last * 1
        model.calls.assign_add(1)
        model.table.assign_add(rf.reduce_sum(x, axis=[B, T]))
        model.last.assign(model.table)
        model.unread.assign(0.5)
        return [rf.cast(earlier, "float32"), model.table + model.calls]

    check_calls(function, model, target)


def test_assignments_at_keys(target):
    model = rf.Module()
    model.table, model.calls = rf.Parameter([G, F]), rf.Parameter([], dtype="int32")

    def function(x):
        model.table.assign_key(G, model.calls, None, rf.ones([F]) + rf.range_over_dim(F))
        model.table.assign_key(F, slice(1, None, 3), TWO, rf.range_over_dim(TWO) - 5)
        rows = rf.convert_to_tensor([3, 2], dims=[TWO], dtype="int32", sparse_dim=G)
        model.table.assign_key([None, F], [rows, -1], [TWO, None], 9)
        model.calls.assign_add(1)
        return model.table

    run, expected = BATCH.compile(function, target, model=model), np.zeros((4, 6))
    for call in range(2):
        expected[call] = np.arange(1, 7)
        expected[:, 1::3] = -5, -4
        expected[[3, 2], -1] = 9
        assert_close(run(BATCH.raw())["output"], expected)


@pytest.mark.parametrize(
    ("is_in_model", "error_type", "pattern"),
    [
        (False, rf_mlir.UnsupportedError, "a parameter outside `model`"),
        (True, rf_mlir.CompileError, "the value has the dim \"batch\", which 'scale' lacks"),
    ],
)
def test_a_refused_assignment(is_in_model, error_type, pattern):
    model = rf.LayerNorm(F)
    with pytest.raises(error_type, match=rf"test_parameters.py:\d+: .*{pattern}"):
        BATCH.compile(
            lambda x: model.scale.assign(x), "interpreter", model=model if is_in_model else None
        )
    assert model.scale.raw_tensor.tolist() == [1] * 6
