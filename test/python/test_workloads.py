"""The benchmark's workloads and the demo against eager RETURNN."""

import numpy as np
import pytest
import returnn.frontend as rf
import torch

import demo
import ours
import report
import rf_mlir
from checking import largest_error
from harness import ROOT, assert_close, call_python
from measure import ONLY_FOR, Result
from peers import run_eagerly
from workloads import PLAIN_WORKLOADS, WORKLOADS


def check(run, workload, profile):
    raw = workload.inputs(profile)
    assert largest_error(run(raw), run_eagerly(workload)(raw)) < 1e-4


def compile_workload(workload, target):
    extern_data, model, forward_step = workload.build()
    return rf_mlir.compile(forward_step, model=model, extern_data=extern_data, target=target)


@pytest.mark.parametrize("workload", PLAIN_WORKLOADS, ids=lambda workload: workload.name)
def test_workload_in_the_interpreter(workload):
    check(compile_workload(workload, "interpreter"), workload, "tiny")


@pytest.mark.parametrize("name", WORKLOADS)
def test_workload_on_the_cpu(name):
    run = compile_workload(WORKLOADS[name], "cpu")
    for profile in ("tiny", "single"):
        check(run, WORKLOADS[name], profile)


@pytest.mark.parametrize("engine", [name for name in ours.OURS if name not in ONLY_FOR])
def test_each_of_our_engines_on_the_cpu(engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workload = WORKLOADS["cross_entropy"]
    check(ours.OURS[engine](workload).run, workload, "tiny")


def test_the_check_sees_valid_positions_only():
    expected = {"y": np.ones((2, 2)), "y:size0": np.array(2), "y:size1": np.array([2, 1])}
    assert largest_error(expected | {"y": np.array([[1, 1], [1, 9.0]])}, expected) == 0
    for wrong in (1.1, np.nan):
        with pytest.raises(ValueError, match="wrong result"):
            largest_error(expected | {"y": np.array([[1, 1], [wrong, 1]])}, expected)


def test_the_table_compares_with_the_fastest_peer():
    first = {"rf_mlir": Result(ms=1, compile_seconds=0.5, workspace_share=0.02)}
    first |= {"eager": Result(ms=9), "torch_compile": Result(ms=2), "jax_jit": Result("crashed")}
    lines = report.table({"a": first, "b": {"rf_mlir": Result(ms=2), "eager": Result(ms=16)}})
    assert "| a | 1.00 | torch_compile | 2.00 | 2.0x | 0.50 | 2.0% |" in lines
    assert "| Geometric mean |  |  |  | 4.0x |" in lines
    assert "- a, jax_jit: crashed" in lines


def test_demo_on_the_cpu(tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('the demo must not import PyTorch')")
    path = f"{ROOT / 'python'}:{tmp_path}"
    printed = call_python(demo.__file__, "--folder", tmp_path, PYTHONPATH=path).stdout
    inputs, results = np.load(tmp_path / "in.npz"), np.load(tmp_path / "out.npz")
    assert len(set(inputs["features:size1"])) == 5

    for row, length in enumerate(inputs["features:size1"]):
        alone = {"features": inputs["features"][row : row + 1, :length]}
        alone |= {"features:size0": np.int32(1), "features:size1": np.array([length])}
        demo.template.reset_content()
        extern_data = demo.template.copy_template()
        extern_data.assign_from_raw_tensor_dict_({k: torch.tensor(v) for k, v in alone.items()})
        rf.init_forward_step_run_ctx()
        demo.forward_step(model=None, extern_data=extern_data)
        expected = rf.get_run_ctx().outputs.as_raw_tensor_dict()

        count, loudest = expected["pooled:size1"].item(), expected["loudest"].item()
        assert (results["pooled:size1"][row], results["loudest"][row]) == (count, loudest)
        for key in ("pooled", "loudness"):
            assert_close(results[key][row, :count], expected[key][0], key, tolerance=1e-4)
        assert f"{length} frames, {count} segments" in printed
        assert f"loudest, at {loudest / 10:.1f} s" in printed
