"""The benchmark's training workloads: their engines, their check, and the figures derived."""

import os
import sys

import numpy as np
import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import ours
from batches import valid_mask
from checking import check_finite, largest_error
from harness import ROOT, call, call_python
from models import HIDDEN
from peers import run_eagerly
from training import TRAINING


@pytest.fixture(autouse=True)
def _keep_the_grad_mode():
    with torch.no_grad():
        yield


@pytest.mark.parametrize(
    ("name", "engine"),
    [
        ("masked_mean", "rf_mlir_jit"),
        ("gated_ffn", "rf_mlir_jit"),
        ("moments_norm/time_major", "library"),
        ("gated_ffn", "executable"),
    ],
)
def test_our_engines_give_the_gradients_of_eager(name, engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workload = TRAINING[f"{name}/train"]
    raw = workload.inputs("tiny", seed=1)
    expected = run_eagerly(workload)(raw)
    assert any(key.endswith(".gradient") for key in expected)
    assert largest_error(ours.OURS[engine](workload).run(raw), expected) < 1e-4


def test_dropout_is_on_only_where_it_is_asked_for():
    plain, dropping = TRAINING["gated_ffn/train"], TRAINING["gated_ffn/train+dropout"]
    raw = plain.inputs("tiny")
    results = run_eagerly(dropping)(raw)
    check_finite(results)
    with pytest.raises(ValueError, match="output is off"):
        largest_error(results, run_eagerly(plain)(raw))
    with pytest.raises(ValueError, match="output is not finite"):
        check_finite(results | {"output": results["output"] * np.nan})


def test_a_seed_is_zero_exactly_in_its_padding():
    raw = TRAINING["masked_softmax/feature_major/train"].inputs("tiny")
    assert ((raw["seed"] != 0) == valid_mask(raw, "seed")).all()
    assert not raw["seed"].all()


def test_gradients_are_checked_at_their_own_scale():
    expected = {"a.gradient": np.full((2, 2), 1e-6), "b.gradient": np.full(2, 1e-15)}
    expected |= {"a.gradient:size0": np.array(2), "a.gradient:size1": np.array([2, 1])}
    expected["a.gradient"][1, 1] = np.nan
    right = expected | {"a.gradient": np.array([[1e-6, 1e-6], [1e-6, 0]])}
    assert largest_error(right | {"b.gradient": np.zeros(2)}, expected) < 1e-5
    for wrong in (1.1e-6, np.nan):
        with pytest.raises(ValueError, match=r"a\.gradient is off"):
            largest_error(right | {"a.gradient": np.array([[1e-6, 1e-6], [wrong, 0]])}, expected)


@pytest.mark.parametrize(
    ("name", "wasted"),
    [
        ("gated_ffn", lambda t: 0),
        # Each query meets 2t - 1 positions, of which it needs t.
        ("rel_pos_attention", lambda t: 3 * HIDDEN * t * (t - 1)),
        # The counter also takes the gradient of a depthwise filter for that of a full one.
        (
            "conformer_ctc_3",
            lambda t: 3 * HIDDEN * (f := (t + 5) // 6) * (3 * (f - 1) + 32 * (HIDDEN - 1)),
        ),
    ],
)
def test_valid_flops_are_pytorchs_but_for_what_is_not_needed(name, wasted):
    workload = TRAINING[f"{name}/train"]
    raw = workload.inputs("tiny")
    row = raw["data:size1"].argmax()
    raw = {k: v[row : row + 1] if v.ndim else np.array(1, np.int32) for k, v in raw.items()}
    eager = run_eagerly(workload)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        eager(raw)
    length = raw["data"].shape[1]
    assert counter.get_total_flops() == workload.valid_flops(raw) + 2 * wasted(length)


METERED_STEP = """
import torch
import memory

# Each exp keeps its result of 40 MiB, until a gradient of that size has taken its place.
weights = [torch.ones(10 * memory.MIB, requires_grad=True) for _ in range(6)]
torch.autograd.grad(weights[0], weights[0], weights[1])  # Starts PyTorch's engine.
meter = memory.StepMeter()
loss = sum(weight.exp().sum() for weight in weights)
meter.end_forward_pass(loss)
gradients = torch.autograd.grad(loss, weights)
meter.read()
print(meter.gradients, meter.activations, meter.total)
"""


def test_the_memory_of_activations_leaves_out_the_gradients():
    # Resident memory is live memory only in a new process whose malloc gives large blocks back.
    settings = {"PYTHONPATH": str(ROOT / "bench"), "MALLOC_MMAP_THRESHOLD_": "65536"}
    printed = call_python("-c", METERED_STEP, **settings).stdout
    gradients, activations, total = map(float, printed.split())
    assert gradients == 240
    assert activations == pytest.approx(240, abs=15)
    assert total == pytest.approx(280, abs=15)


def test_what_cannot_train_is_refused():
    arguments = "--train", "scatter_argmax", "--engines", "onnxruntime"
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    done = call(sys.executable, ROOT / "bench" / "run.py", *arguments, status=2, env=environment)
    assert "--train does not work with scatter_argmax, onnxruntime" in done.stderr
