"""Exported programs, in the interpreter and as executables."""

import numpy as np
import pytest
import returnn.frontend as rf
import safetensors.numpy
from returnn.tensor import Dim

import rf_mlir
from harness import TOOLS, Batch, assert_close, call


class Exported:
    """A model's program in a folder, with inputs and RETURNN's results."""

    def __init__(self, folder, key="data", name="time"):
        self.batch, self.model = Batch(3), rf.Module()
        self.time, feature = self.batch.dynamic(name, [6, 1, 4]), Dim(5, name="feature")
        self.batch.add(key, [self.batch.batch, self.time, feature])
        self.model.norm = rf.LayerNorm(feature)
        self.model.norm.bias.initial = 0.25
        self.key, self.program = key, folder / "m.mlir"
        self.batch.export(self.function, self.program, model=self.model)
        self.inputs, self.expected = self.batch.numpy(), self.batch.eager(self.function)

    def function(self, **inputs):
        return {f"{self.key}.out": rf.softmax(self.model.norm(inputs[self.key]), axis=self.time)}

    def check(self, results):
        assert results.keys() == self.expected.keys()
        for key, value in self.expected.items():
            assert_close(results[key], value, key)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return Exported(tmp_path_factory.mktemp("exported"))


@pytest.fixture(scope="module", params=["interpreter", "cpu"])
def command(request, exported):
    if request.param == "interpreter":
        return [TOOLS / "rf-run", exported.program]
    executable = exported.program.with_suffix("")
    call(TOOLS / "rf-translate", exported.program, "--emit=exe", "-o", executable)
    return [executable]


def test_the_weights_are_beside_the_program(exported):
    weights = safetensors.numpy.load_file(exported.program.with_suffix(".safetensors"))
    assert {key: value.tolist() for key, value in weights.items()} == {
        "norm.scale": [1.0] * 5,
        "norm.bias": [0.25] * 5,
    }


def test_npz_files(exported, command, tmp_path):
    np.savez(tmp_path / "in.npz", **exported.inputs)
    call(*command, "in.npz", "-o", "out.npz", cwd=tmp_path)
    exported.check(dict(np.load(tmp_path / "out.npz")))


def test_safetensors_files(exported, command, tmp_path):
    safetensors.numpy.save_file(exported.inputs, tmp_path / "in.safetensors")
    call(*command, "in.safetensors", "-o", "out.safetensors", cwd=tmp_path)
    exported.check(safetensors.numpy.load_file(tmp_path / "out.safetensors"))


def test_npy_files(exported, command, tmp_path):
    np.save(tmp_path / "x.npy", exported.inputs["data"])
    np.save(tmp_path / "lengths.npy", exported.inputs["data:size1"])
    call(*command, "data=x.npy", "data:size1=lengths.npy", "-o", "y.npy", cwd=tmp_path)
    assert_close(np.load(tmp_path / "y.npy"), exported.expected["data.out"])


def test_wrong_lengths_leave_the_output_file_alone(exported, command, tmp_path):
    np.savez(tmp_path / "in.npz", **exported.inputs | {"data:size1": np.array([6, 7, 4])})
    (tmp_path / "out.npz").write_text("earlier")
    done = call(*command, "in.npz", "-o", "out.npz", cwd=tmp_path, status=1)
    assert "input 'data'" in done.stderr
    assert (tmp_path / "out.npz").read_text() == "earlier"


def test_names_stay_text(tmp_path, target):
    key, name = 'a "b" {0} \\ größe 音', 'x">\n#d0 = %0 {result} \0 🎤'
    exported = Exported(tmp_path, key, name)
    run = exported.batch.compile(exported.function, target, model=exported.model)
    exported.check(run(exported.inputs))
    with pytest.raises(rf_mlir.InputError) as caught:
        run({key: exported.inputs[key]})
    assert name.partition("\0")[0] in str(caught.value)
    np.savez(tmp_path / "in.npz", **exported.inputs)
    call(TOOLS / "rf-run", exported.program, "in.npz", "-o", "out.npz", cwd=tmp_path)
    exported.check(dict(np.load(tmp_path / "out.npz")))


def test_without_weights_there_is_one_file_and_its_text_is_stable(tmp_path):
    batch = Batch(2)
    time = batch.dynamic("time", [2, 1])
    batch.add("x", [batch.batch, time])
    for name in ("a.mlir", "b.mlir"):
        batch.export(lambda x: rf.ones([batch.batch, time + 1]), tmp_path / name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.mlir", "b.mlir"]
    assert (tmp_path / "a.mlir").read_text() == (tmp_path / "b.mlir").read_text()


def test_a_failed_export_leaves_the_files_alone(exported, tmp_path):
    program = tmp_path / "m.mlir"
    program.write_text("earlier")
    with pytest.raises(rf_mlir.CompileError):
        exported.batch.export(lambda data: rf.reduce_any(data, axis=exported.time), program)
    (tmp_path / "m.safetensors").mkdir()
    with pytest.raises(OSError, match=r"cannot write .*m\.safetensors"):
        exported.batch.export(exported.function, program, model=exported.model)
    with pytest.raises(OSError, match=r"cannot write .*No such file"):
        exported.batch.export(exported.function, tmp_path / "no" / "m.mlir", model=exported.model)
    assert program.read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.mlir", "m.safetensors"]
