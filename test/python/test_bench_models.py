"""The benchmark's models against eager RETURNN, and the figures that it derives."""

import numpy as np
import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import memory
import ours
import report
from checking import largest_error
from loops import LOOPS
from measure import Result
from models import HIDDEN, LM_LAYERS, MODELS, SHALLOW_CONFORMER
from peak import measure_bandwidth, measure_peak
from peers import one_at_a_time, run_eagerly

QUICK = [MODELS["gated_ffn"], MODELS["rel_pos_attention"], MODELS["transformer_lm"]]


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


@pytest.mark.parametrize("workload", [*QUICK, SHALLOW_CONFORMER], ids=lambda w: w.name)
def test_model_on_the_cpu(workload):
    run, eager = ours.from_python(workload).run, run_eagerly(workload)
    for profile in ("tiny", "single"):
        raw = workload.inputs(profile)
        assert largest_error(run(raw), eager(raw)) < 2e-4


@pytest.mark.parametrize("engine", ["executable", "library"])
def test_engines_find_the_weights(engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workload = MODELS["gated_ffn"]
    raw = workload.inputs("tiny")
    assert largest_error(ours.OURS[engine](workload).run(raw), run_eagerly(workload)(raw)) < 1e-4


def test_one_sequence_at_a_time_equals_the_batch():
    workload = MODELS["rel_pos_attention"]
    raw, eager = workload.inputs("tiny"), run_eagerly(workload)
    assert largest_error(one_at_a_time(eager)(raw), eager(raw)) < 1e-5


@pytest.mark.parametrize(
    ("workload", "wasted"),
    [
        (MODELS["gated_ffn"], lambda t: 0),
        # Each query meets 2t - 1 positions, of which it needs t.
        (MODELS["rel_pos_attention"], lambda t: HIDDEN * t * (t - 1)),
        (SHALLOW_CONFORMER, lambda t: 3 * HIDDEN * (f := (t + 5) // 6) * (f - 1)),
        # The pairs that are not causal.
        (MODELS["transformer_lm"], lambda t: LM_LAYERS * HIDDEN * t * (t - 1)),
        # The zero tap.
        (MODELS["wav2vec2"], lambda t: 768 * 48 * ((t - 80) // 320)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_valid_flops_are_pytorchs_but_for_what_is_not_needed(workload, wasted):
    raw, eager = workload.inputs("tiny"), run_eagerly(workload)
    length = int(raw["data:size1"][0])
    raw = {"data": raw["data"][:1, :length], "data:size0": np.array(1, np.int32)}
    raw["data:size1"] = np.int32([length])
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        eager(raw)
    assert counter.get_total_flops() == workload.valid_flops(raw) + 2 * wasted(length)


def test_the_table_gives_the_share_of_the_peak():
    row = {"rf_mlir": Result(ms=50, compile_seconds=2, valid_gflop=10, peak_gflops=250)}
    row |= {"eager": Result(ms=400), "onnxruntime_per_seq": Result(ms=110), "jax_jit": Result("no")}
    expected = "| a | 50.0 | 400 | 110 | failed | 2.20x | 10.0 | 250 | 80.0% | 2.00 |"
    assert expected in report.model_table({"a": row})


def test_the_peak_loop_builds_and_runs():
    assert measure_peak(threads=1, seconds=0.2) > 0
    assert measure_bandwidth(threads=1, seconds=0.05) > 0


def test_the_peak_of_memory_sees_a_freed_array():
    before = memory.settle()
    np.ones(64 * memory.MIB, np.uint8)
    assert memory.peak() - before == pytest.approx(64, abs=8)


@pytest.mark.parametrize(
    ("name", "engine"),
    [
        ("fsa_forward", "rf_mlir"),
        ("blstm_ctc", "rf_mlir"),
        ("beam_search", "rf_mlir"),
        ("beam_search", "rf_mlir_jit"),
    ],
)
def test_loop_on_the_cpu(name, engine):
    raw = LOOPS[name].inputs("tiny")
    assert (
        largest_error(ours.OURS[engine](LOOPS[name]).run(raw), run_eagerly(LOOPS[name])(raw)) < 2e-4
    )


def test_valid_flops_of_a_search_are_pytorchs():
    workload = LOOPS["beam_search"]
    raw = {"data": np.ones((1, 13, HIDDEN), np.float32), "data:size0": np.array(1, np.int32)}
    raw["data:size1"], eager = np.int32([13]), run_eagerly(workload)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        eager(raw)
    assert counter.get_total_flops() == workload.valid_flops(raw)


def test_the_table_gives_the_share_of_the_bandwidth():
    own = Result(ms=2000, compile_seconds=5, streamed_gb=30, peak_gb_per_second=20)
    table = report.model_table({"a": {"rf_mlir": own, "transformers": Result(ms=5000)}})
    assert "| 2.50x |  |  |  | 30.0 | 20.0 | 75.0% | 5.00 |" in table
