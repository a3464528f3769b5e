"""wav2vec 2.0 with a CTC output layer, in plain RF. It runs on any RF backend.

    model = load_pretrained()
    logits, frames = model(waveform, axis=samples)

Each recording of a batch gets the result that it would get alone: every statistic, convolution and
attention ends at the recording's length.
"""

import json
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import returnn.frontend as rf
from huggingface_hub import hf_hub_download
from returnn.tensor import Dim, Tensor
from safetensors.numpy import load_file

CHECKPOINT = "facebook/wav2vec2-base-960h"
SAMPLE_RATE = 16_000
#: The samples that one frame is computed from.
FRAME_SAMPLES = 400

Config = Mapping[str, Any]
Floats = npt.NDArray[np.float32]


class FeatureEncoder(rf.Module):
    """Strided convolutions, from samples to a frame every 20 ms."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        dims = [Dim(size, name=f"channels{i}") for i, size in enumerate([1, *config["conv_dim"]])]
        self.in_dim, self.out_dim = dims[0], dims[-1]
        shapes = zip(config["conv_kernel"], config["conv_stride"], strict=True)
        self.convs = rf.ModuleList(
            rf.Conv1d(dims[i], dims[i + 1], size, strides=stride, padding="valid", with_bias=False)
            for i, (size, stride) in enumerate(shapes)
        )
        self.norm = rf.Normalize(param_dims=dims[1], epsilon=1e-5)

    def __call__(self, waveform: Tensor, *, axis: Dim) -> tuple[Tensor, Dim]:
        x = rf.expand_dim(rf.normalize(waveform, axis=axis, epsilon=1e-7), self.in_dim)
        for i, conv in enumerate(self.convs):
            x, axis = conv(x, in_spatial_dim=axis)
            x = rf.gelu(self.norm(x, axis=axis) if i == 0 else x)
        return x, axis


class Layer(rf.Module):
    """A Transformer layer that normalizes after each residual sum."""

    def __init__(self, config: Config, hidden: Dim, inner: Dim) -> None:
        super().__init__()
        heads = config["num_attention_heads"]
        self.attention = rf.SelfAttention(
            hidden, hidden, key_dim_total=hidden, value_dim_total=hidden, num_heads=heads
        )
        self.attention_norm = rf.LayerNorm(hidden, eps=config["layer_norm_eps"])
        self.up, self.down = rf.Linear(hidden, inner), rf.Linear(inner, hidden)
        self.final_norm = rf.LayerNorm(hidden, eps=config["layer_norm_eps"])

    def __call__(self, x: Tensor, *, axis: Dim) -> Tensor:
        x = self.attention_norm(x + self.attention(x, axis=axis))
        return self.final_norm(x + self.down(rf.gelu(self.up(x))))


class Wav2Vec2(rf.Module):
    """The base architecture, with the sizes of a checkpoint's config.json."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        hidden = Dim(config["hidden_size"], name="hidden")
        inner = Dim(config["intermediate_size"], name="inner")
        self.vocab_dim = Dim(config["vocab_size"], name="vocab")
        self.features = FeatureEncoder(config)
        self.feature_norm = rf.LayerNorm(self.features.out_dim, eps=config["layer_norm_eps"])
        self.projection = rf.Linear(self.features.out_dim, hidden)
        # The checkpoint's even filter reaches further back than ahead, and "same" padding does the
        # opposite. So the filter gets a last tap of zero.
        taps = config["num_conv_pos_embeddings"] + 1
        groups = config["num_conv_pos_embedding_groups"]
        self.positions = rf.Conv1d(hidden, hidden, taps, groups=groups, padding="same")
        self.norm = rf.LayerNorm(hidden, eps=config["layer_norm_eps"])
        self.layers = rf.Sequential(
            Layer(config, hidden, inner) for _ in range(config["num_hidden_layers"])
        )
        self.logits = rf.Linear(hidden, self.vocab_dim)

    def __call__(self, waveform: Tensor, *, axis: Dim) -> tuple[Tensor, Dim]:
        """The logits of a waveform at `SAMPLE_RATE` and of any loudness, and their time dim."""
        x, axis = self.features(waveform, axis=axis)
        x = self.projection(self.feature_norm(x))
        positions, _ = self.positions(x, in_spatial_dim=axis)
        x = self.norm(x + rf.gelu(positions))
        return self.logits(self.layers(x, axis=axis)), axis


def _convert(checkpoint: Mapping[str, Floats], config: Config) -> dict[str, Floats]:
    """From the names and layouts of `transformers` to those of `Wav2Vec2`."""
    stored = {name.removeprefix("wav2vec2."): value for name, value in checkpoint.items()}
    weights = {}

    def norm(ours: str, theirs: str) -> None:
        weights[f"{ours}.scale"] = stored[f"{theirs}.weight"]
        weights[f"{ours}.bias"] = stored[f"{theirs}.bias"]

    def linear(ours: str, theirs: str) -> None:
        weights[f"{ours}.weight"] = stored[f"{theirs}.weight"].T
        weights[f"{ours}.bias"] = stored[f"{theirs}.bias"]

    def qkv(ours: str, theirs: str) -> None:
        """RF has one projection, which gives each head's query, key and value in turn."""
        # The key's bias adds the same to all energies of a query, so softmax cancels it. In the
        # last layer that is up to 18,000, whose rounding in float32 would move the logits by 3e-3.
        stored[f"{theirs}.k_proj.bias"] = np.zeros_like(stored[f"{theirs}.k_proj.bias"])
        for kind in ("weight", "bias"):
            parts = np.stack([stored[f"{theirs}.{part}_proj.{kind}"] for part in "qkv"])
            by_head = parts.reshape(3, config["num_attention_heads"], -1).swapaxes(0, 1)
            weights[f"{ours}.{kind}"] = by_head.reshape(-1, *parts.shape[2:]).T

    for i in range(len(config["conv_dim"])):
        conv = f"feature_extractor.conv_layers.{i}.conv"
        weights[f"features.convs.{i}.filter"] = stored[f"{conv}.weight"]
    norm("features.norm", "feature_extractor.conv_layers.0.layer_norm")
    norm("feature_norm", "feature_projection.layer_norm")
    linear("projection", "feature_projection.projection")

    conv = "encoder.pos_conv_embed.conv"
    direction, length = stored[f"{conv}.weight_v"], stored[f"{conv}.weight_g"]
    norms = np.sqrt(np.square(direction).sum(axis=(0, 1), dtype=np.float64)).astype(np.float32)
    weights["positions.filter"] = np.pad(direction * (length / norms), [(0, 0), (0, 0), (0, 1)])
    weights["positions.bias"] = stored[f"{conv}.bias"]
    norm("norm", "encoder.layer_norm")

    for i in range(config["num_hidden_layers"]):
        ours, theirs = f"layers.{i}", f"encoder.layers.{i}"
        qkv(f"{ours}.attention.qkv", f"{theirs}.attention")
        linear(f"{ours}.attention.proj", f"{theirs}.attention.out_proj")
        norm(f"{ours}.attention_norm", f"{theirs}.layer_norm")
        linear(f"{ours}.up", f"{theirs}.feed_forward.intermediate_dense")
        linear(f"{ours}.down", f"{theirs}.feed_forward.output_dense")
        norm(f"{ours}.final_norm", f"{theirs}.final_layer_norm")
    linear("logits", "lm_head")
    return weights


def _download_json(name: str) -> Any:
    return json.loads(Path(hf_hub_download(CHECKPOINT, name)).read_bytes())


def load_config() -> Config:
    return _download_json("config.json")


def load_pretrained() -> Wav2Vec2:
    """`CHECKPOINT` under the selected backend. The first call downloads its 378 MB."""
    config = load_config()
    weights = _convert(load_file(hf_hub_download(CHECKPOINT, "model.safetensors")), config)
    model = Wav2Vec2(config)
    for name, parameter in model.named_parameters():
        value = np.ascontiguousarray(weights.pop(name))
        parameter.assign(rf.convert_to_tensor(value, dims=parameter.dims))
    return model


def load_spellings() -> dict[int, str]:
    """What each label adds to a transcript."""
    special = {"<pad>": "", "|": " "}  # CTC's blank, and the end of a word.
    vocabulary = _download_json("vocab.json")
    return {label: special.get(token, token) for token, label in vocabulary.items()}


def decode(logits: Floats, spellings: Mapping[int, str]) -> str:
    """Greedy CTC decoding of one recording's frames."""
    return "".join(spellings[label] for label, _ in groupby(logits.argmax(axis=1))).strip()
