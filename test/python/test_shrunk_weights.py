"""Weight files in bf16 and int8, from `rf_mlir.export` and from `rf-translate`."""

import numpy as np
import pytest
import returnn.frontend as rf
import safetensors.torch
import torch
from returnn.tensor import Dim

import rf_mlir
from harness import TOOLS, Batch, as_forward_step, call


class Model(rf.Module):
    def __init__(self):
        super().__init__()
        self.labels, self.hidden = Dim(40, name="labels"), Dim(64, name="hidden")
        self.embedding = rf.Embedding(self.labels, self.hidden)
        self.conv = rf.Conv1d(self.hidden, self.hidden, 3, padding="same")
        sizes = {"key_dim_total": self.hidden, "value_dim_total": self.hidden, "num_heads": 2}
        self.attention = rf.SelfAttention(self.hidden, self.hidden, **sizes)

    def __call__(self, x):
        y = self.embedding(x)
        y += self.conv(y, in_spatial_dim=x.dims[1])[0]
        return rf.matmul(
            self.attention(y, axis=x.dims[1]), self.embedding.weight, reduce=self.hidden
        )


@pytest.fixture
def batch():
    batch = Batch(2)
    batch.model = model = batch.randomize(Model())
    batch.add(
        "x", [batch.batch, batch.dynamic("time", [9, 4])], dtype="int32", sparse_dim=model.labels
    )
    batch.step = lambda x: model(x)
    return batch


def run(batch, executable, *options, status=0):
    inputs, outputs = executable.with_name("in.npz"), executable.with_name("out.npz")
    np.savez(inputs, **batch.numpy())
    done = call(executable, inputs, "-o", outputs, *options, status=status)
    return done.stderr if status else np.load(outputs)["output"]


@pytest.mark.parametrize(("precision", "share"), [("bf16", 0.57), ("int8", 0.36)])
def test_a_shrunk_file_gives_the_results_of_the_whole_one(batch, precision, share, tmp_path):
    whole, shrunk, translated = (tmp_path / name for name in ("whole", "shrunk", "translated"))
    batch.export(batch.step, whole.with_suffix(".mlir"), model=batch.model)
    batch.export(batch.step, shrunk.with_suffix(".mlir"), model=batch.model, precision=precision)
    call(TOOLS / "rf-translate", f"{shrunk}.mlir", "-o", shrunk)
    options = f"--precision={precision}", f"--shrink-weights={translated}.safetensors"
    call(TOOLS / "rf-translate", f"{whole}.mlir", *options, "-o", translated)

    files = [path.with_suffix(".safetensors") for path in (whole, shrunk, translated)]
    assert files[1].stat().st_size < share * files[0].stat().st_size
    arrays = [safetensors.torch.load_file(file) for file in files[1:]]
    torch.testing.assert_close(*arrays, rtol=0, atol=0)
    assert arrays[0]["embedding.weight"].dtype == torch.float32  # A sum in f32 reads it too.
    expected = batch.run(batch.step, "cpu", model=batch.model, precision=precision)["output"]
    for executable in (shrunk, translated):
        np.testing.assert_array_equal(run(batch, executable), expected)
    if precision == "int8":
        assert arrays[0]["conv.filter:scale"].shape == (64,)
        assert ":int8' is missing" in run(batch, shrunk, "--weights", files[0], status=1)


def test_a_weight_stays_whole_if_any_entry_point_needs_it(batch, tmp_path):
    steps = {"main": batch.step, "norm": lambda x: rf.abs(batch.model.conv.filter)}
    rf_mlir.export(
        {name: as_forward_step(step) for name, step in steps.items()},
        model=batch.model,
        extern_data=batch.extern_data,
        path=tmp_path / "m.mlir",
        precision="int8",
    )
    arrays = safetensors.torch.load_file(tmp_path / "m.safetensors")
    assert arrays["conv.filter"].dtype == torch.float32
    assert arrays["attention.qkv.weight:int8"].dtype == torch.int8


def test_a_weight_stays_whole_if_its_scales_depend_on_the_reader(tmp_path):
    batch, model, half = Batch(1), rf.Module(), Dim(32, name="half")
    time = batch.dynamic("time", [3])
    batch.add("x", [batch.batch, time, half])
    model.sliced = rf.Parameter([Dim(64, name="whole"), Dim(8, name="out")])
    # Only the CPU moves the gate's split into the filter, whose halves are too narrow for int8.
    model.gated = rf.Conv1d(half, 2 * half, 3, padding="same")

    def step(x):
        part, _ = rf.slice(model.sliced, axis=model.sliced.dims[0], size=half)
        gated, _ = rf.gating(model.gated(x, in_spatial_dim=time)[0], axis=2 * half)
        return [rf.matmul(x, part, reduce=half), gated]

    batch.export(step, tmp_path / "m.mlir", model=model, precision="int8")
    arrays = safetensors.torch.load_file(tmp_path / "m.safetensors")
    assert arrays["sliced"].dtype == arrays["gated.filter"].dtype == torch.float32


def test_faults_leave_all_files_alone(batch, tmp_path):
    program, weights, out = tmp_path / "m.mlir", tmp_path / "m.safetensors", tmp_path / "out"
    batch.export(batch.step, program, model=batch.model)

    def refusal(*options):
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        done = call(TOOLS / "rf-translate", program, "-o", out, *options, status=1)
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        return done.stderr

    shrink = f"--shrink-weights={out}.safetensors"
    assert "needs --precision=bf16 or int8" in refusal(shrink)
    assert "would replace" in refusal("--precision=int8", f"--shrink-weights={weights}")
    assert "twice" in refusal("--precision=int8", f"--shrink-weights={out}")
    assert "unknown cpu" in refusal("--precision=int8", shrink, "--cpu=none")
    safetensors.torch.save_file({}, weights)
    assert "is missing" in refusal("--precision=int8", shrink)
    weights.unlink()
    assert "m.safetensors" in refusal("--precision=int8", shrink)
