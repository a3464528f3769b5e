"""A jitted `train_step` in RETURNN's engine, and the example that trains a Conformer."""

import re

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.config import Config
from returnn.datasets import init_dataset
from returnn.tensor import Dim, batch_dim

import rf_mlir
import train as example
from engine_harness import engine_for, example_config, train
from harness import call_python
from recordings import librivox, read_transcript

F, H, V = Dim(5, name="feature"), Dim(6, name="hidden"), Dim(4, name="classes")
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Tagger(rf.Module):
    def __init__(self, **_):
        super().__init__()
        self.mean = rf.RunningMean(F, alpha=0.1)
        self.first, self.frozen, self.last = rf.Linear(F, H), rf.Linear(H, H), rf.Linear(H, V)
        self.norm, self.unused = rf.BatchNorm(H, use_mask=True), rf.Parameter([H], initial=1.0)
        self.frozen.weight.trainable = False
        self.schedule = rf.PiecewiseLinearStepwiseScheduler({0: 1.0, 8: 0.2})


def tag(*, model, extern_data, **_):
    context, x, targets = rf.get_run_ctx(), extern_data["data"], extern_data["classes"]
    time = x.dims[1]
    centered = rf.square(x - model.mean(x))
    hidden = model.frozen(rf.tanh(model.norm(model.first(centered))))
    logits = model.last(hidden * (1.5 if context.train_flag else 1.0))
    packed, frames = rf.pack_padded(logits, dims=[batch_dim, time], enforce_sorted=False)
    labels, _ = rf.pack_padded(
        targets, dims=[batch_dim, time], enforce_sorted=False, out_dim=frames
    )
    log_probs = rf.label_smoothed_log_prob_gradient(rf.log_softmax(packed, axis=V), 0.1, axis=V)
    loss = rf.cross_entropy(target=labels, estimated=log_probs, estimated_type="log-probs", axis=V)
    loss.mark_as_loss("ce", use_normalized_loss=True)
    (rf.reduce_argmax(packed, axis=V) != labels).mark_as_loss("error", as_error=True)

    padded = rf.cross_entropy(target=targets, estimated=logits, estimated_type="logits", axis=V)
    padded.mark_as_loss("padded", scale=0.1 / context.epoch, use_flatten_frames=False)
    size = rf.reduce_mean(hidden * hidden, axis=H) * model.schedule()
    rf.reduce_sum(size, axis=time).mark_as_loss(
        "size", scale=0.5, use_normalized_loss=True, custom_inv_norm_factor=time.get_size_tensor()
    )
    rf.reduce_max(logits, axis=V).mark_as_loss("reported", scale=0.0)


def tagger_config(device):
    rng, time = np.random.default_rng(0), Dim(None, name="time")
    sequences = [
        {
            "data": rng.standard_normal((length, F.dimension), np.float32),
            "classes": rng.integers(V.dimension, size=length, dtype=np.int32),
        }
        for length in (3, 9, 1, 4, 2, 12, 5, 2, 2, 7, 6)
    ]
    shapes = {"data": (F.dimension, 2), "classes": (V.dimension, 1)}
    dataset = {"class": "StaticDataset", "data": sequences, "output_dim": shapes}
    return Config(
        {
            "backend": "torch",
            "device": device,
            "extern_data": {
                "data": {"dims": [batch_dim, time, F], "dtype": "float32"},
                "classes": {"dims": [batch_dim, time], "dtype": "int32", "sparse_dim": V},
            },
            "train": dataset | {"seq_ordering": "random"},
            "dev": dataset,
            "torch_dataloader_opts": {"num_workers": 0},
            "batch_size": 20,
            "num_epochs": 3,
            "accum_grad_multiple_step": 2,
            "optimizer": {"class": "sgd", "weight_decay": 0.1},
            "learning_rate": 0.1,
            "get_model": Tagger,
        }
    )


@pytest.mark.parametrize("device", DEVICES)
def test_the_engine_trains_and_evaluates_as_with_the_eager_step(device):
    jitted = rf_mlir.jit(tag)
    runs = [train(tagger_config(device), step) for step in (jitted, tag)]
    engines, losses = zip(*runs, strict=True)
    assert jitted.compilations == 2
    assert len(losses[0]) > 20
    for actual, expected in zip(*losses, strict=True):
        assert actual == pytest.approx(expected, rel=1e-4, abs=1e-4)
    states = [engine.get_pt_model().state_dict() for engine in engines]
    torch.testing.assert_close(*states, rtol=1e-4, atol=1e-4)


def test_gradients_see_the_random_numbers_of_the_forward_pass():
    wide = Dim(200, name="wide")
    model = rf.Module()
    model.dropped, model.noisy, model.plain = (rf.Parameter([wide], initial=1.0) for _ in range(3))
    parameters = [parameter.raw_tensor for parameter in model.parameters()]
    rf.weight_dropout(model, "dropped", drop_prob=0.5)
    rf.weight_noise(model, "noisy", std=0.1)

    @rf_mlir.jit
    def step():
        with rf.get_run_ctx().train_flag_ctx(True):
            return model.dropped, rf.square(model.noisy) / 2, rf.dropout(model.plain, 0.25)

    dropped, noisy, plain = (result.raw_tensor for result in step())
    later = step()[0].raw_tensor
    gradients = torch.autograd.grad((dropped + noisy + plain).sum(), parameters)
    torch.testing.assert_close(gradients, (dropped, (2 * noisy).sqrt(), plain))
    assert set(dropped.tolist()) == {0, 2} and not torch.equal(dropped, later)


@pytest.mark.parametrize("device", DEVICES)
def test_the_first_losses_of_the_example_are_those_of_eager_code(device, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    example.write_dataset(librivox(), tmp_path / "train.hdf")
    losses = []
    for is_jitted in (True, False):
        config = example_config(dropout=0.0, specaugment=False, num_epochs=1, dev=None, model=None)
        config.set("device", device)
        step = config.typed_value("train_step")
        _, steps = train(config, step if is_jitted else step.function)
        losses.append([sums["ctc"] / sums["ctc norm"] for sums in steps[:20]])
        assert step.compilations == is_jitted
    assert len(losses[0]) == 20
    np.testing.assert_allclose(*losses, rtol=0, atol=1e-3)


def test_torch_amp_compiles_in_bf16():
    jitted, config = rf_mlir.jit(tag), tagger_config("cpu")
    config.set("torch_amp", "bfloat16")
    (_, losses), (_, exact) = train(config, jitted), train(tagger_config("cpu"), tag)
    assert 'rf.precision = "bf16"' in jitted.text
    assert losses[-1] == pytest.approx(exact[-1], rel=0.02)


def test_the_example_learns_its_recordings_and_eager_code_loads_them(tmp_path, monkeypatch, capsys):
    def transcripts(output):
        return dict(re.findall(r"^(\S+\.wav): (.*)$", output, re.M))

    expected = {path.name: read_transcript(path).strip() for path in librivox()}
    variables = {"OMP_NUM_THREADS": "1", "RF_MLIR_CACHE": str(tmp_path / "cache")}
    done = call_python(example.__file__, "--folder", tmp_path, **variables)
    assert transcripts(done.stdout) == expected
    # One program trains, with dropout and SpecAugment, one evaluates and one transcribes.
    assert len(list((tmp_path / "cache").glob("llvmcache-*"))) == 3

    monkeypatch.chdir(tmp_path / "conformer_ctc")
    config = example_config(task="forward")
    config.set("load_epoch", config.typed_value("num_epochs"))
    config.set("forward_step", config.typed_value("forward_step").function)
    with engine_for(config) as engine:
        engine.init_network_from_config(config)
        engine.forward_with_callback(
            dataset=init_dataset(config.typed_value("forward_data")),
            callback=config.typed_value("forward_callback")(),
        )
    assert transcripts(capsys.readouterr().out) == expected
