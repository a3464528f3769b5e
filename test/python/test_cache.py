"""The disk cache. A hit leaves an entry's file in place, and a miss writes a new one."""

import contextlib
import os
import re
import shutil
import stat
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import rf_mlir
from harness import ROOT, call_python
from rf_mlir import _core

SCALE = (ROOT / "test/Tools/Inputs/scale.mlir").read_text()
INPUTS = {"data": np.ones((1, 1, 2), np.float32), "data:size1": np.int32([1])}
UNMASKED = """
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time \\22\\C3\\A4\\22", per [#B]>
!X = !rf.tensor<[#B, #T], f32>
!Y = !rf.tensor<[#B], f32>
func.func @main(%x: !X, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !Y {
  %e = rf.activation exp %x : !X -> !X
  %y = rf.reduce sum %e over [#T] unmasked : !X -> !Y loc("my model.py":7:3)
  return %y : !Y
}"""
#: Traces a program with derived dims, after using up a varying number of RETURNN's dim counters.
SCRIPT = """
import sys, numpy as np, returnn.frontend as rf, rf_mlir
from returnn.tensor import Dim, Tensor, TensorDict, batch_dim
from returnn.util.basic import BehaviorVersion
BehaviorVersion.set_min_behavior_version(30)
others = [Dim(None, name="other") + 1 for _ in range(int(sys.argv[1]))]
time = Dim(Tensor("time", [batch_dim], "int32"), name="time")
def step(*, model, extern_data):
    halves = (time + 1).ceildiv_right(2)
    index = rf.expand_dim(rf.range_over_dim(time) // 2, batch_dim)
    sums = rf.scatter(extern_data["x"], indices=index, indices_dim=time, out_dim=halves)
    rf.get_run_ctx().mark_as_output(sums, "y", dims=[batch_dim, halves])
run = rf_mlir.compile(step, extern_data=TensorDict([Tensor("x", [batch_dim, time], "float32")]))
assert run({"x": np.float32([[1, 2, 4]]), "x:size1": [3]})["y"].tolist() == [[3, 4]]
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RF_MLIR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def entries(folder):
    return {path: path.stat().st_ino for path in folder.glob("llvmcache-*")}


def compile_and_check(text=SCALE, weight=(2, 3), target=_core.Target.CPU):
    run = _core.Source(text, {"layer.scale": np.float32(weight)}).compile(target, 1)
    assert run(INPUTS)["output"].tolist() == [[list(weight)]]


@pytest.mark.parametrize("target", [_core.Target.CPU, _core.Target.CUDA_EMULATOR])
def test_other_weights_hit(cache, target):
    compile_and_check(target=target)
    first = entries(cache)
    compile_and_check(weight=(5, 7), target=target)
    assert len(first) == 1
    assert entries(cache) == first


def test_program_location_and_target_each_miss(cache):
    compile_and_check()
    compile_and_check(SCALE.replace("combine mul", "combine maximum"))
    compile_and_check("\n" + SCALE)
    compile_and_check(target=_core.Target.CUDA_EMULATOR)
    with contextlib.suppress(rf_mlir.DeviceError):  # Without a GPU, after the compile.
        compile_and_check(target=_core.Target.CUDA)
    assert len(entries(cache)) == 5


def test_processes_share_an_entry_even_if_they_start_at_once(cache):
    def start(seed):
        call_python("-c", SCRIPT, str(seed), PYTHONHASHSEED=str(seed))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(start, [1, 2]))
    first = entries(cache)
    start(3)
    assert len(first) == 1
    assert entries(cache) == first


def test_another_build_of_the_compiler_misses(cache, tmp_path):
    package = Path(shutil.copytree(Path(_core.__file__).parent, tmp_path / "other" / "rf_mlir"))
    code = f"from rf_mlir._core import *; Source({UNMASKED!r}, {{}}).compile(Target.CPU, 1)"
    call_python("-c", code)
    call_python("-c", code, PYTHONPATH=str(package.parent))
    assert len(entries(cache)) == 1

    library = package / Path(_core.__file__).name
    build_id = rb"(\x03\0\0\0GNU\0).{8}"
    library.write_bytes(re.sub(build_id, rb"\1new code", library.read_bytes(), count=1, flags=re.S))
    call_python("-c", code, PYTHONPATH=str(package.parent))
    assert len(entries(cache)) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda good: b"",
        lambda good: good[:10],
        lambda good: good[:-1],
        lambda good: good + b"\0",
        lambda good: good[:-500] + bytes([good[-500] ^ 1]) + good[-499:],
    ],
    ids=["empty", "no checksum", "truncated", "longer", "one bit"],
)
def test_damaged_entry_is_rebuilt(cache, damage):
    compile_and_check()
    (path,) = entries(cache)
    good = path.read_bytes()
    path.write_bytes(damage(good))
    compile_and_check()
    assert path.read_bytes() == good


def test_entry_of_another_program_is_rebuilt(cache):
    _core.Source(SCALE.replace("mul", "add"), {"layer.scale": np.ones(2)}).compile(
        _core.Target.CPU, 1
    )
    (other,) = entries(cache)
    compile_and_check()
    (path,) = entries(cache).keys() - {other}
    other.replace(path)
    compile_and_check()
    assert list(entries(cache)) == [path]


def test_hit_repeats_the_warnings(cache):
    def warnings_and_entries():
        with warnings.catch_warnings(record=True, action="always") as caught:
            _core.Source(UNMASKED, {}).compile(_core.Target.CPU, 1)
        return [(str(w.message), w.category, w.filename, w.lineno) for w in caught], entries(cache)

    miss, hit = warnings_and_entries(), warnings_and_entries()
    assert [warning[1:] for warning in miss[0]] == [(rf_mlir.CompilerWarning, "my model.py", 7)]
    assert hit == miss


def test_default_folder_is_private(tmp_path, monkeypatch):
    monkeypatch.delenv("RF_MLIR_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    compile_and_check()
    (path,) = entries(tmp_path / "rf-mlir")
    assert [stat.S_IMODE(p.stat().st_mode) for p in (path.parent, path)] == [0o700, 0o600]


def test_off_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RF_MLIR_CACHE", "off")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    compile_and_check()
    assert not any(tmp_path.iterdir())


def test_what_others_can_write_is_not_used(cache):
    compile_and_check()
    (path,) = entries(cache)
    path.chmod(0o666)
    compile_and_check()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    path.unlink()
    cache.chmod(0o777)
    with pytest.warns(rf_mlir.CompilerWarning, match="not cached: other users can write to"):
        compile_and_check()
    assert not entries(cache)


def test_unusable_folder_only_warns(cache, monkeypatch):
    cache.touch()
    for folder, cause in [(cache, "is no folder"), (cache / "inner", "Not a directory")]:
        monkeypatch.setenv("RF_MLIR_CACHE", str(folder))
        with pytest.warns(rf_mlir.CompilerWarning, match=f"{cause}; set RF_MLIR_CACHE"):
            compile_and_check()


def test_failed_write_only_warns_and_leaves_nothing(cache):
    compile_and_check()
    (path,) = entries(cache)
    path.unlink()
    path.mkdir()
    with pytest.warns(rf_mlir.CompilerWarning, match="not cached: cannot write to"):
        compile_and_check()
    assert list(entries(cache)) == [path]


def test_full_cache_drops_what_is_unused_longest(cache):
    compile_and_check()
    (used,) = entries(cache)
    large, foreign = cache / "llvmcache-large", cache / "notes.txt"
    for path, hours_ago in [(used, 3), (large, 2), (foreign, 9999)]:
        path.touch()
        if path != used:
            os.truncate(path, 300 * 2**20)
        os.utime(path, (path.stat().st_mtime - 3600 * hours_ago,) * 2)
    compile_and_check()
    compile_and_check("\n" + SCALE)
    assert [path.exists() for path in (used, large, foreign)] == [True, False, True]
