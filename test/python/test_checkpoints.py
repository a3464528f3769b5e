"""The checkpoints that rf-export reads, and those that it refuses."""

import pickle
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import returnn.frontend as rf
import safetensors.torch
import torch

from export_harness import rf_export

CONFIG = """
import returnn.frontend as rf
import torch
from returnn.tensor import Dim

feature = Dim(2, name="feature")
extern_data = {"data": {"dims": [feature], "dtype": "float32"}}
model_outputs = {"output": {"dims": [feature], "dtype": "float32"}}

def get_model(**_):
    model = rf.Module()
    model.a, model.b = rf.Linear(feature, feature), rf.Linear(feature, feature)
    model.b.weight = model.a.weight
    model.count = rf.Parameter([], "int32")
    change(model)
    return model

def forward_step(*, model, extern_data):
    x = model.b(model.a(extern_data["data"])) + model.count
    (x + extra(model)).mark_as_default_output()

change = extra = lambda model: 0
"""
WEIGHT = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
STORED = {"a.weight": WEIGHT, "a.bias": WEIGHT[0], "b.bias": WEIGHT[:, 1], "count": torch.tensor(5)}
STATE = STORED | {"b.weight": WEIGHT}


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(path="c.pt", changes=""):
    Path("config.py").write_text(CONFIG + changes)
    rf_export("config.py", path, "m.mlir")
    weights = safetensors.torch.load_file("m.safetensors")
    assert (weights["a.weight"].dtype, weights["count"].dtype) == (torch.float32, torch.int32)
    return lists(weights)


def refusal(path="c.pt", changes=""):
    Path("config.py").write_text(CONFIG + changes)
    before = set(Path().iterdir())
    message = rf_export("config.py", path, "m.mlir", status=1)
    assert set(Path().iterdir()) == before
    assert "Traceback" not in message
    return message


def lists(tensors):
    return {name: tensor.tolist() for name, tensor in tensors.items()}


def save_legacy(content, path):
    torch.save(content, path, _use_new_zipfile_serialization=False)


def save_safetensors(content, path):
    copies = {name: x.clone(memory_format=torch.contiguous_format) for name, x in content.items()}
    safetensors.torch.save_file(copies, path)


FORMATS = [(torch.save, "c.pt"), (save_legacy, "c.pt"), (save_safetensors, "c.safetensors")]


@pytest.mark.parametrize(("save", "path"), FORMATS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_state_dict_in_each_format_and_precision(save, path, dtype):
    save({name: x.to(dtype) if x.is_floating_point() else x for name, x in STATE.items()}, path)
    assert export(path) == lists(STORED)


@pytest.mark.parametrize("save", [torch.save, save_legacy])
def test_numpy_numbers_beside_the_model(save):
    save({"model": STATE, "epoch": np.int64(2), "effective_learning_rate": np.float64(1)}, "c.pt")
    assert export() == lists(STORED)


def test_a_tied_parameter_needs_only_one_name():
    torch.save({name: x for name, x in STATE.items() if name != "a.weight"}, "c.pt")
    assert export() == lists(STORED)


def test_no_parameter_is_initialized(monkeypatch):
    monkeypatch.setattr(rf.init.VarianceScaling, "__call__", lambda *_, **__: 1 / 0)
    torch.save(STATE, "c.pt")
    assert export() == lists(STORED)


def test_parameters_that_no_checkpoint_fills_keep_their_initial_values():
    changes = """
def change(model):
    model.optional = rf.Parameter([feature], non_critical_for_restore=True, initial=1.0)
    model.optional.assign_add(2.0)
    model.unlisted = [rf.Parameter([feature], initial=7.0)]
    model.buffer = torch.zeros(2)

def extra(model):
    return model.optional * model.unlisted[0] + rf.convert_to_tensor(model.buffer, dims=[feature])
"""
    torch.save(STATE | {"buffer": torch.tensor([8.0, 9.0])}, "c.pt")
    others = {"optional": [3, 3], "constant:0": [7, 7], "constant:1": [8, 9]}
    assert export(changes=changes) == lists(STORED) | others


def test_a_constructor_may_read_a_parameter():
    torch.save(STATE, "c.pt")
    assert export(changes="change = lambda m: m.a.weight.raw_tensor.tolist()") == lists(STORED)


def test_a_constant_from_a_parameter_is_an_error():
    changes = "change = lambda m: setattr(m, 'twice', m.a.bias * 2)\nextra = lambda m: m.twice"
    torch.save(STATE, "c.pt")
    assert "a constant has no values" in refusal(changes=changes)


def test_each_parameter_that_does_not_fit_is_named():
    state = STATE | {"c": WEIGHT, "b.bias": WEIGHT, "b.weight": -WEIGHT, "count": torch.tensor(0.5)}
    del state["a.bias"]
    torch.save(state, "c.pt")
    assert refusal().splitlines() == [
        "rf-export: error: the checkpoint c.pt does not fit the model",
        "  missing: 'a.bias'",
        "  unexpected: 'c'",
        "  mismatched: 'count' has the dtype torch.float32 instead of torch.int32, "
        "'b.weight' differs from 'a.weight', to which the model ties it, "
        "'b.bias' has the shape [2, 2] instead of [2]",
    ]
    torch.save(STATE | {f"x{i}": WEIGHT for i in range(13)}, "c.pt")
    assert refusal().endswith("'x9' and 3 more\n")


class CreatesFile:
    def __reduce__(self):
        return open, ("created", "w")


def save_pickle(content, path):
    Path(path).write_bytes(pickle.dumps(content, protocol=2))


@pytest.mark.parametrize("save", [torch.save, save_legacy, save_pickle])
def test_no_code_is_executed(save, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    save({"model": STATE, "epoch": CreatesFile()}, "c.pt")
    assert re.search(r"c\.pt: it refers to .*, and loading that could execute code", refusal())
    assert not Path("created").exists()


@pytest.mark.parametrize(("save", "path"), FORMATS)
def test_a_truncated_file(save, path):
    save(STATE, path)
    whole = Path(path).read_bytes()
    for size in (0, 5, len(whole) // 2, len(whole) - 3):
        Path(path).write_bytes(whole[:size])
        assert f"{path}: it is {'truncated' if size else 'empty'}" in refusal(path)


def test_files_of_other_kinds():
    Path("c.pt").write_text("<html>")
    assert "it is no PyTorch file" in refusal()
    with zipfile.ZipFile("c.pt", "w") as archive:
        archive.writestr("a.npy", "")
    assert "not from torch.save" in refusal()
    torch.save(STATE, "c.safetensors")
    assert "no safetensors file" in refusal("c.safetensors")
    for content, message in (
        (WEIGHT, "it holds a Tensor, not a state dict"),
        ({"optimizer": {}, "epoch": 1}, "'optimizer' is a dict and not a tensor"),
        (STATE | {"a.bias": torch.zeros(2, device="meta")}, "'a.bias' is sparse, quantized or"),
        (torch.nn.Linear(2, 2), "it refers to torch.nn.modules.linear.Linear"),
    ):
        torch.save(content, "c.pt")
        assert message in refusal()
