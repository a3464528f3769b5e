"""The command rf-export: configs, names, and exports without a checkpoint."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
import returnn.frontend as rf
import safetensors.torch
import torch
from returnn.config import Config
from returnn.datasets import init_dataset
from returnn.tensor import TensorDict

from engine_harness import engine_for
from export_harness import rf_export
from harness import ROOT, TOOLS, assert_close, call, call_python
from rf_mlir import _core

SMALL = """
import returnn.frontend as rf
import torch
from returnn.tensor import Dim, Tensor, batch_dim

time, feature = Dim(None, name="time"), Dim(2, name="feature")
extern_data = {"data": {"dims": [batch_dim, time, feature], "dtype": "float32"}}
model_outputs = {"output": {"dims": [batch_dim, time, feature], "dtype": "float32"}}

def get_model(**_):
    return rf.RMSNorm(feature)

def forward_step(*, model, extern_data):
    (extern_data["data"] * model.scale).mark_as_default_output()
"""

RECOGNIZER = """
import numpy as np
import returnn.frontend as rf
from returnn.frontend.encoder.conformer import ConformerEncoder
from returnn.tensor import Dim, Tensor, batch_dim
import rf_mlir

backend, model, behavior_version = "torch", "models/epoch", 30
optimizer, learning_rate, num_epochs, batch_size = {"class": "adam"}, np.float64(0.1), 1, 10
time, frames = Dim(Tensor("time", [batch_dim], "int32")), Dim(None, name="frames")
bands, width = Dim(20, name="bands"), Dim(8, name="width")
extern_data = {
    "data": {"dims": [batch_dim, time], "dtype": "float32"},
    "classes": {"dims": [batch_dim], "dtype": "int32", "available_for_inference": False},
}
model_outputs = {"output": {"dims": [batch_dim, frames, bands], "dtype": "float32"}}

class Model(rf.Module):
    def __init__(self):
        self.input = rf.Linear(bands, width)
        self.encoder = ConformerEncoder(
            width, width, input_layer=None, num_layers=2, num_heads=2, conv_kernel_size=3
        )
        self.output = rf.Linear(width, bands)
        self.output.weight = self.input.weight
        self.offset = rf.range_over_dim(bands, dtype="float32")

def get_model(**_):
    return Model()

@rf_mlir.jit
def forward_step(*, model, extern_data):
    x, steps = rf.audio.log_mel_filterbank_from_raw(
        extern_data["data"], in_spatial_dim=time, out_dim=bands
    )
    x, _ = model.encoder(model.input(x), in_spatial_dim=steps)
    frames.declare_same_as(steps)
    (model.output(x) + model.offset).mark_as_default_output()

def train_step(**_):
    raise NotImplementedError
"""


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    safetensors.torch.save_file({"scale": torch.tensor([2.0, 3.0])}, "trained.safetensors")


def export(changes, *options, status=0):
    Path("config.py").write_text(SMALL.lstrip() + changes)
    printed = rf_export("config.py", "trained.safetensors", "m.mlir", *options, status=status)
    assert Path("m.mlir").exists() == Path("m.safetensors").exists() == (status == 0)
    return printed


def run(*command, **inputs):
    np.savez("in.npz", **{key.replace("_size", ":size"): x for key, x in inputs.items()})
    call(*command, "in.npz", "-o", "out.npz")
    return dict(np.load("out.npz"))


def interpret(**inputs):
    return {key: x.tolist() for key, x in run(TOOLS / "rf-run", "m.mlir", **inputs).items()}


def test_a_checkpoint_of_the_engine_gives_the_results_of_eager_returnn():
    Path("config.py").write_text(RECOGNIZER)
    config = Config()
    config.load_file("config.py")
    with engine_for(config) as engine:
        data = init_dataset({"class": "Task12AXDataset", "num_seqs": 1})
        engine.init_train_from_config(config, data)
        model = engine.get_pt_model().rf_module
        for parameter in model.parameters():
            parameter.raw_tensor.data += 0.1 * torch.rand_like(parameter.raw_tensor)
        engine._save_model()

        raw = {"data": torch.randn(2, 1500), "data:size1": torch.tensor([1500, 900]).int()}
        inputs, outputs = TensorDict(), TensorDict()
        inputs.update({"data": config.typed_value("extern_data")["data"]}, auto_convert=True)
        outputs.update(config.typed_value("model_outputs"), auto_convert=True)
        inputs.assign_from_raw_tensor_dict_(raw | {"data:size0": torch.tensor(2).int()})
        rf.init_forward_step_run_ctx(expected_outputs=outputs)
        with torch.no_grad():
            config.typed_value("forward_step").function(model=model, extern_data=inputs)
            expected = rf.get_run_ctx().outputs["output"].copy_masked(0).raw_tensor
        inputs.reset_content()

    printed = rf_export("config.py", "models/epoch.001.pt", "m.mlir")
    assert "main: data, data:size1 -> output, output:size1\n" in printed
    call(TOOLS / "rf-translate", "m.mlir", "-o", "m")
    results = run("./m", **raw)
    assert results["output:size1"].tolist() == [7, 4]
    assert_close(results["output"], expected, tolerance=1e-4)

    # Without a checkpoint, the filter bank and the offset are in the text.
    rf_export("config.py", "shapes.mlir")
    state = torch.load("models/epoch.001.pt", weights_only=False)["model"]
    safetensors.torch.save_file({k: x.clone() for k, x in state.items()}, "shapes.safetensors")
    assert_close(run(TOOLS / "rf-run", "shapes.mlir", **raw)["output"], expected, tolerance=1e-4)


def test_the_config_gets_the_epoch_the_step_and_the_options():
    torch.save({"model": {"scale": torch.ones(2)}, "epoch": 7, "step": 300}, "trained.pt")
    changes = """
from returnn.util.basic import BehaviorVersion
behavior_version, given = 24, (task, device)
device, export = "cpu", lambda *_, **__: 1 / 0

def get_model(*, epoch, step, **_):
    print(epoch, step, BehaviorVersion.get(), *given, config.value("device", None))
    return rf.RMSNorm(feature)

def forward_step(*, model, extern_data):
    (extern_data["data"] + rf.get_run_ctx().epoch + rf.get_run_ctx().step).mark_as_default_output()
"""
    Path("config.py").write_text(SMALL + changes)
    printed = rf_export("config.py", "trained.pt", "m.mlir", "--device", "gpu")
    assert printed.startswith("7 300 24 rf-export gpu gpu\nThe config's export function is for")
    assert interpret(data=[[[0.0, 1.0]]], data_size1=[1])["output"] == [[[307, 308]]]
    quiet = rf_export("--verbosity", "0", "config.py", "--device=cpu", "m.mlir")
    assert quiet == "1 0 24 rf-export cpu cpu\n"


def test_names_leave_out_repeated_inputs_and_must_match_the_options():
    changes = 'extern_data["more"] = extern_data["data"]'
    inputs, outputs = "--input_names=more,data:size1,data", "--output_names=output,output:size1"
    for option, message in (
        (f"{inputs},more:size1", "but the inputs are ['data', 'data:size1', 'more']"),
        (f"{outputs},output:size0", "but the outputs are ['output', 'output:size1']"),
        ("--output_names=output:size1", "but the outputs are ['output', 'output:size1']"),
    ):
        assert message in export(changes, option, status=1)
    printed = export(changes, inputs, outputs)
    assert "main: data, data:size1, more -> output, output:size1\n" in printed


def test_the_program_records_its_precision():
    export("", "--precision=int8")
    assert 'rf.precision = "int8"' in next(Path().glob("*.mlir")).read_text()


def test_an_input_with_a_scalar_size_has_no_lengths():
    assert "main: data -> output\n" in export('time.dyn_size_ext = Tensor("time", [], "int32")')
    assert interpret(data=np.ones((1, 2, 2)))["output"] == [[[2, 3], [2, 3]]]


RAW_OUTPUT = """
out_time = Dim(Tensor("out_time", {per}, "int32"))
model_outputs["output"]["dims"][1] = out_time

def forward_step(*, model, extern_data):
    {sizes}
    rf.get_run_ctx().mark_as_default_output((extern_data["data"] * model.scale).raw_tensor)
"""


def test_an_output_with_a_scalar_size_has_no_lengths():
    assert "-> output\n" in export(RAW_OUTPUT.format(per="[]", sizes=""))
    results = interpret(data=np.ones((2, 2, 2)), data_size1=[2, 2])
    assert (results["output"], results["output:size1"]) == ([[[2, 3]] * 2] * 2, 2)


def test_a_step_may_assign_the_lengths_of_an_output():
    sizes = "out_time.dyn_size_ext.raw_tensor = time.dyn_size_ext.raw_tensor"
    assert "-> output, output:size1\n" in export(RAW_OUTPUT.format(per="[batch_dim]", sizes=sizes))
    results = interpret(data=np.ones((2, 2, 2)), data_size1=[1, 2])
    assert results["output"] == [[[2, 3], [0, 0]], [[2, 3], [2, 3]]]
    assert results["output:size1"] == [1, 2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("del model_outputs", "the config config.py does not define model_outputs"),
        ("del get_model", "does not define get_model"),
        ("del forward_step; entry_points = {'a': {}}", "forward_step for the entry point 'a'"),
        ("entry_points = {'a': forward_step}", "entry_points must map names to dicts"),
        ("backend = 'tensorflow'", "backend must be 'torch', not 'tensorflow'"),
        ("get_model = lambda **_: torch.nn.Linear(2, 2)", "gives the torch.nn.Module Linear"),
        ("get_model = lambda **_: None", "must give an rf.Module, not NoneType"),
        ("get_model = lambda **_: 1 / 0", "config.py:14: ZeroDivisionError"),
        ("def (", r"config.py:14: SyntaxError"),
        ("model_outputs['more'] = model_outputs['output']", r"model_outputs has \['more'\]"),
        ("model_outputs['other'] = model_outputs.pop('output')", "unexpected output 'output'"),
        ("model_outputs['output']['dtype'] = 'int32'", "config.py:13: .* dtype mismatch"),
        ("model_outputs['output']['dims'][2] = Dim(5)", "config.py:13: .* does not have the dims"),
        ("forward_step = lambda **_: None", "config.py:1: forward_step made no call"),
        (
            "entry_points = {'a': {}, 'b': {'forward_step': lambda **_: [][0]}}",
            "config.py:14: IndexError: .*\nin the entry point 'b'",
        ),
    ],
)
def test_a_wrong_config_is_explained(changes, message):
    assert re.fullmatch(f"rf-export: error: .*{message}.*\n", export(changes, status=1))


def test_the_highest_verbosity_adds_the_traceback():
    assert "Traceback" in export("1 / 0", "--verbosity=5", status=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("config.py trained.safetensors", "must be a .mlir file, not trained.safetensors"),
        ("config.py trained.safetensors trained.mlir", "would replace the checkpoint"),
        ("config.py trained.safetensors link.mlir", "would replace the checkpoint"),
        ("config.py absent.pt m.mlir", "the checkpoint absent.pt does not exist"),
        ("folder.safetensors m.mlir", "the config folder.safetensors is not a file"),
        ("config.py absent/m.mlir", "there is no folder absent"),
        ("config.py trained.safetensors folder.mlir", "cannot write folder.safetensors"),
    ],
)
def test_wrong_paths_change_no_file(arguments, message):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}

    Path("config.py").write_text(SMALL)
    Path("link.safetensors").symlink_to("trained.safetensors")
    Path("folder.safetensors").mkdir()
    before = contents()
    assert message in rf_export(*arguments.split(), status=1).replace("'", "")
    assert contents() == before


def test_without_a_checkpoint_the_weight_file_stays_and_constants_are_in_the_text():
    changes = """
extras = [
    rf.convert_to_tensor(torch.tensor([0.5, float("inf")], dtype=torch.bfloat16), dims=[feature]),
    rf.convert_to_tensor(torch.tensor(True)),
    rf.convert_to_tensor(torch.zeros(0, 2), dims=[Dim(0), feature]),
]

def forward_step(*, model, extern_data):
    x, (offset, flag, empty) = extern_data["data"] * model.scale, extras
    x += rf.reduce_sum(x * empty, axis=empty.dims[0])
    rf.where(flag, x + offset, 0.0).mark_as_default_output()
"""
    Path("config.py").write_text(SMALL + changes)
    weights = Path("trained.safetensors").rename("m.safetensors").read_bytes()
    assert "m.safetensors is as it was" in rf_export("config.py", "m.mlir")
    assert Path("m.safetensors").read_bytes() == weights
    assert interpret(data=[[[1.0, 1.0]]], data_size1=[1])["output"] == [[[2.5, np.inf]]]


def test_a_model_of_128_gb_exports_and_compiles_within_2_gb():
    changes = """
def get_model(*, device, **_):
    model = rf.Sequential(rf.Linear(feature, feature) for _ in range(8))
    model[0].weight.assign(0.5)
    model.to(device=device)
    return model

def forward_step(*, model, extern_data):
    model(extern_data["data"]).mark_as_default_output()
"""
    Path("config.py").write_text(SMALL.replace("Dim(2,", "Dim(64000,") + changes)
    capped = ["prlimit", f"--data={2 * 10**9}", "env", f"PYTHONPATH={ROOT / 'python'}"]
    call(*capped, sys.executable, "-m", "rf_mlir.exporting", "config.py", "m.mlir")
    call(*capped, TOOLS / "rf-translate", "m.mlir", "-o", "m")
    assert not Path("m.safetensors").exists()
    assert "64000" in call("./m", "--help").stdout


def test_help_and_version_load_neither_returnn_nor_pytorch():
    for option, text in (("--help", "--input_names"), ("--version", f"rf-export {_core.VERSION}")):
        done = call_python("-X", "importtime", "-m", "rf_mlir.exporting", option)
        assert text in done.stdout
        assert not re.search(r"\| +(returnn|torch)\b", done.stderr)
