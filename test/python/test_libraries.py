"""`rf_mlir.load`."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import returnn.frontend as rf
import safetensors.numpy
import torch
from returnn.tensor import Dim, TensorDict

import rf_mlir
from harness import GPU, ROOT, TOOLS, Batch, as_forward_step, call, call_python

INPUTS = ROOT / "test/Tools/Inputs"


def translate(program, library, *options):
    call(TOOLS / "rf-translate", program, "--emit=shared", "-o", library, *options)
    return library


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scale")
    safetensors.numpy.save_file(
        {"layer.scale": np.float32([10, 100])}, folder / "scale.safetensors"
    )
    return translate(INPUTS / "scale.mlir", folder / "libscale.so")


def test_it_needs_neither_returnn_nor_pytorch(scale):
    script = f"""
import sys
sys.modules["returnn"] = sys.modules["torch"] = sys.modules["tree"] = None
import rf_mlir
print(rf_mlir.load({str(scale)!r})({{"data": [[[1., 2.]]], "data:size1": [1]}})["output"].tolist())
"""
    assert call_python("-c", script).stdout == "[[[10.0, 200.0]]]\n"


def test_calls_are_those_of_a_compiled_function(scale):
    run = rf_mlir.load(scale, threads=2)
    data = np.arange(80_000, dtype=">f8").reshape(2, 10_000, 4).T[:, :, ::-1]

    def check(length):
        results = run({"data": data, "data:size1": [length, 1, 0, length]})
        assert results["output:size1"].tolist() == [length, 1, 0, length]
        return results["output"], length

    with ThreadPoolExecutor(4) as pool:
        for output, length in list(pool.map(check, [9000, 3, 9001, 10_000] * 4)):
            assert np.array_equal(output[3], data[3, :length] * [10, 100])
            assert not output[2].any()
    given = {"data": torch.ones(1, 1, 2), "data:size1": [1]}
    assert torch.equal(run(given)["output"], torch.tensor([[[10.0, 100.0]]]))
    with pytest.raises(rf_mlir.InputError, match="'data:size1' is missing"):
        run({"data": given["data"]})


@pytest.mark.parametrize("target", ["cpu", GPU])
def test_entry_points_share_a_model(tmp_path, target):
    batch = Batch(3)
    time, feature = batch.dynamic("time", [5, 0, 2]), Dim(24, name="feature")
    batch.add("x", [batch.batch, time, feature])
    model = rf.Linear(feature, Dim(40, name="out"))
    steps = {
        "frames": as_forward_step(lambda x: rf.tanh(model(x))),
        "sum": as_forward_step(lambda x: rf.reduce_sum(model(x), axis=time)),
    }
    rf_mlir.export(steps, model=model, extern_data=batch.extern_data, path=tmp_path / "m.mlir")
    library = rf_mlir.load(translate(tmp_path / "m.mlir", tmp_path / "m.so", f"--target={target}"))
    assert list(library) == list(steps)
    for name, step in steps.items():
        slow = rf_mlir.compile(
            step, model=model, extern_data=batch.extern_data, target="interpreter"
        )
        torch.testing.assert_close(library[name](batch.raw()), slow(batch.raw()))
    with pytest.raises(TypeError, match=re.escape("one of the entry points ['frames', 'sum']")):
        library(batch.raw())


def test_an_updated_weight_lasts_across_calls(tmp_path):
    weights = {key: np.float32([1, 2, 4]) for key in ("table", "left", "right")}
    safetensors.numpy.save_file(weights | {"total": np.zeros((), "f")}, tmp_path / "weights")
    library = translate(INPUTS / "tally.mlir", tmp_path / "tally.so")
    run = rf_mlir.load(library, weights=tmp_path / "weights")
    assert [run({"index": 2})["total"] for _ in range(3)] == [4, 8, 12]


def test_a_library_that_is_compiled_again_is_loaded_again(tmp_path):
    program, library = ROOT / "test/Tools/entry.mlir", tmp_path / "m.so"
    first = rf_mlir.load(translate(program, library, "--entry=one"))
    second = rf_mlir.load(translate(program, library, "--entry=two"))
    assert (first({})["output"], second({})["output"]) == (1, 2)


def test_a_signal_ends_a_loop(tmp_path):
    def forever():
        return rf.while_loop(lambda x: x >= 0, lambda x: rf.sqrt(x + 1), rf.zeros([]))

    rf_mlir.export(as_forward_step(forever), extern_data=TensorDict(), path=tmp_path / "m.mlir")
    run = rf_mlir.load(translate(tmp_path / "m.mlir", tmp_path / "m.so"))
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            run({})
    finally:
        signal.signal(signal.SIGALRM, before)


def test_a_wrong_file_is_named(scale, tmp_path):
    (tmp_path / "cut.so").write_bytes(scale.read_bytes()[:20_000])
    (tmp_path / "empty.so").touch()
    for path, cause in [
        (tmp_path / "absent.so", "No such file"),
        (tmp_path / "cut.so", "not a library, or truncated"),
        (tmp_path / "empty.so", "not a library, or truncated"),
        (tmp_path, "not a regular file"),
        (rf_mlir._core.__file__, "lacks the function rf_"),
    ]:
        with pytest.raises(OSError, match=f"cannot load {re.escape(os.fspath(path))}: .*{cause}"):
            rf_mlir.load(path)
    with pytest.raises(OSError, match=r"cannot read the weights: .*absent: No such file"):
        rf_mlir.load(scale, weights=tmp_path / "absent")


def test_a_library_for_another_processor_says_so(tmp_path):
    """No processor has the instructions of both."""
    with pytest.raises(OSError, match=r"compiled for the cpu .* but this processor lacks"):
        for cpu in ("bdver4", "avx512"):
            rf_mlir.load(
                translate(ROOT / "test/Tools/entry.mlir", tmp_path / "m.so", f"--cpu={cpu}")
            )
