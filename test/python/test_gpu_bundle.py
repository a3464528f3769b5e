"""`./dev gpu-bundle`, and its folder on the emulator."""

import collections
import gzip
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest
import torch
import tree

from gpu import CUDA, EMULATOR, library_path, report, tree_core
from gpu.inputs import draw, valid_bytes
from gpu.server import check_results, check_same_bits
from harness import ROOT, call
from workloads import WORKLOADS

NAMES = ["scatter_sum", "scatter_max", "cross_entropy"]


def write_bundle(*arguments):
    path = {"PYTHONPATH": f"{ROOT / 'python'}:{ROOT / 'bench'}"}
    command = sys.executable, "-m", "gpu.bundle", *arguments
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | path)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    variants = "plain", "odd", "train"
    done = write_bundle(folder, *NAMES, "--variants", *variants, "--targets", EMULATOR)
    assert done.returncode == 0, done.stderr
    return folder.rename(folder.with_name("moved bundle"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a bundle without a GPU, in a Python that lacks the packages that a GPU machine lacks."""
    home = tmp_path_factory.mktemp("machine")
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    lacking = "returnn", "tree", "dm_tree", "wrapt", "rf_mlir"
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.startswith(lacking):
            (packages / entry.name).symlink_to(entry)
    python = home / "bin" / "python"
    environment = os.environ | {"PYTHONPATH": "", "CUDA_VISIBLE_DEVICES": ""}
    for module in lacking:
        done = call(python, "-c", f"import {module}", status=1, env=environment, cwd=home)
        assert "ModuleNotFoundError" in done.stderr

    def run_bundle(folder, *arguments, status=0, **variables):
        script = folder / "run.py"
        return call(
            python, script, *arguments, status=status, env=environment | variables, cwd=home
        )

    return run_bundle


def test_a_bundle_checks_and_times_on_the_emulator(bundle, run, tmp_path):
    results = tmp_path / "results.json"
    options = "--emulator", "--variants", "odd", "--json", results
    printed = run(bundle, "scatter_sum", *options).stdout
    assert "check scatter_sum/odd: ok" in printed
    assert "| scatter_sum/odd |" in printed
    assert "2 passed, 0 failed" in printed
    timing = json.loads(results.read_text())["timings"]["tiny"]["scatter_sum/odd"]
    assert list(timing["ms"]) == ["rf_mlir", "eager", "torch_compile"]


def test_a_bundle_checks_and_times_a_backward_pass(bundle, run):
    options = "--emulator", "--variants", "train", "--peers", "eager"
    printed = run(bundle, "scatter_max", *options).stdout
    assert "check scatter_max/train: ok" in printed
    assert "| scatter_max/train |" in printed


def test_a_bundle_draws_the_weights_of_a_model_and_checks_their_gradients(run, tmp_path):
    done = write_bundle(tmp_path, "gated_ffn", "--targets", EMULATOR)
    assert done.returncode == 0, done.stderr
    printed = run(tmp_path, "gated_ffn", "--emulator", "--time").stdout
    assert "check gated_ffn: ok" in printed
    assert "check gated_ffn/train: ok" in printed
    refused = write_bundle(tmp_path, "gated_ffn", "--variants", "odd")
    assert "only the variants plain, train" in refused.stderr


@pytest.fixture(scope="module")
def miscompiled(bundle, tmp_path_factory):
    """A bundle whose scatter_sum computes the maximum."""
    folder = shutil.copytree(bundle, tmp_path_factory.mktemp("miscompiled") / "bundle")
    shutil.copy(*(library_path(folder, EMULATOR, name) for name in ("scatter_max", "scatter_sum")))
    return folder


def test_a_run_goes_on_after_a_wrong_result(miscompiled, run):
    options = "--emulator", "--variants", "plain", "--time"
    printed = run(miscompiled, *NAMES, *options, status=1).stdout
    assert "check scatter_sum: FAILED: ValueError: wrong result: output is off" in printed
    assert "check cross_entropy: ok" in printed
    assert "2 passed, 1 failed" in printed


def test_each_tool_of_the_sanitizer_can_fail_a_workload(bundle, run, tmp_path):
    sanitizer = tmp_path / "compute-sanitizer"
    sanitizer.write_text(
        '#!/bin/sh\n[ "$2" = racecheck ] && echo "a hazard" && exit "$4"\nshift 6\nexec "$@"\n'
    )
    sanitizer.chmod(0o755)
    options = "--emulator", "--variants", "plain", "--sanitize", "racecheck", "memcheck"
    path = f"{tmp_path}:{os.environ['PATH']}"
    printed = run(bundle, "cross_entropy", *options, status=1, PATH=path).stdout
    assert "racecheck cross_entropy: FAILED: status 1\na hazard" in printed
    assert "memcheck cross_entropy: ok" in printed


def test_without_a_gpu_a_bundle_says_so(bundle, run):
    assert "finds no CUDA GPU" in run(bundle, status=1).stderr


def test_a_bundle_holds_ptx_for_the_gpu_and_no_python_binary(tmp_path):
    done = write_bundle(tmp_path, "cross_entropy", "--variants", "plain")
    if done.returncode != 0 and "libdevice" in done.stderr:
        pytest.skip("the bundle's cuda libraries need the CUDA toolkit's libdevice")
    assert done.returncode == 0, done.stderr
    assert not [*tmp_path.rglob("*.so"), *tmp_path.rglob("*.pyc")]
    library = gzip.decompress(library_path(tmp_path, CUDA, "cross_entropy").read_bytes())
    assert b".target sm_80" in library


def test_a_folder_of_other_files_is_not_replaced(tmp_path):
    (tmp_path / "notes").touch()
    assert "neither empty nor a bundle" in write_bundle(tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


@pytest.mark.parametrize("profile", ["mixed", "single"])
def test_a_batch_grows_to_the_chosen_size(profile):
    for name in ("masked_softmax/odd", "scatter_mean/feature_major"):
        batch = draw(WORKLOADS[name], profile, 0, 2**30, "meta")
        assert 2**30 <= sum(value.nbytes for value in batch.values()) < 1.3 * 2**30


def ragged(values):
    sizes = {"y:size0": torch.tensor(2), "y:size1": torch.tensor([2, 1])}
    return {"y": torch.tensor(values, dtype=torch.float32)} | sizes


def test_the_checks_see_padding_and_single_bits():
    expected, right = ragged([[1, 2], [0, 9]]), ragged([[1, 2], [0, 0]])
    assert check_results(right, expected) == 0
    with pytest.raises(ValueError, match="padding of y"):
        check_results(expected, expected)
    with pytest.raises(ValueError, match="y is off"):
        check_results(ragged([[1, np.nan], [0, 0]]), expected)
    with pytest.raises(ValueError, match="other bits"):
        check_same_bits(right, ragged([[1, 2], [-0.0, 0]]))


def test_the_table_compares_with_the_fastest_peer_and_with_a_copy():
    assert valid_bytes(ragged([[1, 2], [3, 4]])) == 12
    timings = {
        "a": report.Timing(6 * 10**8, {"rf_mlir": 0.25, "eager": 2, "torch_compile": 0.75}),
        "b": report.Timing(3 * 10**8, {"rf_mlir": 1, "eager": 2}, {"torch_compile": "crashed"}),
    }
    lines = report.table(timings, ["eager", "torch_compile"], 3e12).splitlines()
    assert "| a | 600 | 0.250 | 2.00 | 0.750 | 3.00x | 80% |" in lines
    assert "| b | 300 | 1.00 | 2.00 | failed | 2.00x | 10% |" in lines
    assert "- b, torch_compile: crashed" in lines


def test_the_python_core_of_dm_tree_agrees_with_the_binary_one():
    pair, twin, other = (collections.namedtuple(name, "x y") for name in ("P", "P", "Q"))
    values = [None, "ab", b"ab", {1, 2}, np.ones(2), [], [1, 2], (1, 2), [1, [2]], range(2)]
    values += [pair(1, 2), twin(1, 2), other(1, 2), {"b": 1, "a": (2, 3)}, {"a": 1, "c": 2}]
    values += [collections.OrderedDict(c=1, a=2), {"a": 1, "b": 2}, {"a": 1}.values()]

    def outcome(core, a, b, check_types):
        try:
            core.assert_same_structure(a, b, check_types)
        except (TypeError, ValueError) as error:
            return type(error)
        return None

    for a in values:
        assert repr(tree_core.flatten(a)) == repr(tree._tree.flatten(a))
        assert tree_core.is_namedtuple(a, True) == tree._tree.is_namedtuple(a, True)
        for b in values:
            for check in (False, True):
                assert outcome(tree_core, a, b, check) == outcome(tree._tree, a, b, check), (a, b)
