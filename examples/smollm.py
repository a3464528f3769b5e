"""SmolLM2 as an RF `TransformerDecoder`, with greedy generation. It runs on any RF backend.

model = load_pretrained()
tokens, length = generate(model, prompts, axis=time, limit=100)
"""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import returnn.frontend as rf
import torch
import tree
from huggingface_hub import hf_hub_download
from returnn.frontend.decoder.transformer import FeedForwardGated, TransformerDecoder
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Dim, Tensor, single_step_dim
from safetensors.torch import load_file
from tokenizers import Tokenizer

CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"
#: Ends a turn of the chat.
END = 2
#: The checkpoint was tuned with this system message.
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"

Config = Mapping[str, Any]


class Attention(rf.Module):
    """Causal attention with rotary positions, in which a group of heads shares keys and values.

    It takes a whole prompt first, and then single steps. The state has the keys already rotated.
    """

    def __init__(self, config: Config, hidden: Dim) -> None:
        super().__init__()
        heads, groups = config["num_attention_heads"], config["num_key_value_heads"]
        self.groups, self.members = Dim(groups, name="groups"), Dim(heads // groups, name="members")
        self.head = Dim(hidden.dimension // heads, name="head")
        self.half, self.base = self.head // 2, config["rope_theta"]
        # Each group has the queries of its members, a key and a value.
        self.single = Dim(1, name="single")
        self.slots = Dim(self.members.dimension + 2, name="slots")
        self.qkv = rf.Linear(hidden, self.groups * self.slots * self.head, with_bias=False)
        self.proj = rf.Linear(self.groups * self.members * self.head, hidden, with_bias=False)

    def default_initial_state(self, *, batch_dims: Sequence[Dim]) -> None:
        return None

    def rotate(self, x: Tensor, positions: Tensor) -> Tensor:
        exponents = np.arange(self.half.dimension) / self.half.dimension
        rates = rf.convert_to_tensor((self.base**-exponents).astype(np.float32), dims=[self.half])
        angles = rf.combine_bc(rf.cast(positions, "float32"), "*", rates)
        real, imaginary = rf.split(x, axis=self.head, out_dims=[self.half] * 2)
        cos, sin = rf.cos(angles), rf.sin(angles)
        halves = real * cos - imaginary * sin, imaginary * cos + real * sin
        return rf.concat(*((half, self.half) for half in halves), out_dim=self.head)[0]

    def __call__(self, x: Tensor, *, axis: Dim, state: rf.State | None) -> tuple[Tensor, rf.State]:
        qkv = rf.split_dims(
            self.qkv(x), axis=self.qkv.out_dim, dims=[self.groups, self.slots, self.head]
        )
        q, k, v = rf.split(qkv, axis=self.slots, out_dims=[self.members, self.single, self.single])
        k, v = rf.squeeze(k, axis=self.single), rf.squeeze(v, axis=self.single)
        positions = rf.range_over_dim(axis) if state is None else state.history.get_size_tensor()
        q, k = self.rotate(q, positions), self.rotate(k, positions)
        if state is None:
            state = rf.State(k=k, v=v, history=axis)
            seen = Dim(positions + 1, name="seen", bounded_by=axis)
            k, v = (rf.replace_dim(x, in_dim=axis, out_dim=seen)[0] for x in (k, v))
        else:
            k, seen = rf.cum_concat_step(k, prev_accum=state.k, axis=state.history)
            v, _ = rf.cum_concat_step(
                v, prev_accum=state.v, axis=state.history, out_spatial_dim=seen
            )
            state = rf.State(k=k, v=v, history=seen)
        energies = rf.matmul(q * self.head.dimension**-0.5, k, reduce=self.head)
        y = rf.matmul(rf.softmax(energies, axis=seen), v, reduce=seen, use_mask=False)
        y, _ = rf.merge_dims(
            y, dims=[self.groups, self.members, self.head], out_dim=self.proj.in_dim
        )
        return self.proj(y), state


def build(config: Config) -> TransformerDecoder:
    """The Llama architecture with tied embeddings, in the sizes of a checkpoint's config.json."""
    hidden = Dim(config["hidden_size"], name="hidden")
    return TransformerDecoder(
        None,
        Dim(config["vocab_size"], name="vocab"),
        hidden,
        num_layers=config["num_hidden_layers"],
        ff=FeedForwardGated(hidden, ff_dim=config["intermediate_size"]),
        norm=rf.RMSNorm(hidden, eps=config["rms_norm_eps"]),
        layer_opts={"self_att": Attention(config, hidden)},
        pos_enc=None,
        share_embedding=True,
        input_embedding_scale=1.0,
    )


def _convert(stored: Mapping[str, torch.Tensor], config: Config) -> dict[str, torch.Tensor]:
    """From the names and layouts of `transformers` to those of `build`."""
    weights = {
        "input_embedding.weight": stored["model.embed_tokens.weight"],
        "final_layer_norm.scale": stored["model.norm.weight"],
    }
    by_group = config["num_key_value_heads"], -1, config["hidden_size"]
    for i in range(config["num_hidden_layers"]):

        def read(name: str, i: int = i) -> torch.Tensor:
            return stored[f"model.layers.{i}.{name}.weight"]

        qkv = torch.cat([read(f"self_attn.{part}_proj").reshape(by_group) for part in "qkv"], 1)
        layer = {
            "self_att_layer_norm.scale": read("input_layernorm"),
            "self_att.qkv.weight": qkv.flatten(0, 1).T,
            "self_att.proj.weight": read("self_attn.o_proj").T,
            "ff_layer_norm.scale": read("post_attention_layernorm"),
            "ff.linear_ff.weight": torch.cat([read("mlp.gate_proj"), read("mlp.up_proj")]).T,
            "ff.linear_out.weight": read("mlp.down_proj").T,
        }
        weights |= {f"layers.{i}.{name}": value for name, value in layer.items()}
    return weights


def from_checkpoint(stored: Mapping[str, torch.Tensor], config: Config) -> TransformerDecoder:
    model, weights = build(config), _convert(stored, config)
    for name, parameter in model.named_parameters():
        value = weights.pop(name).float().contiguous().numpy()
        parameter.assign(rf.convert_to_tensor(value, dims=parameter.dims))
    return model


def load_config() -> Config:
    return json.loads(Path(hf_hub_download(CHECKPOINT, "config.json")).read_bytes())


def load_pretrained() -> TransformerDecoder:
    """`CHECKPOINT` in float32 under the selected backend. The first call downloads its 269 MB."""
    return from_checkpoint(
        load_file(hf_hub_download(CHECKPOINT, "model.safetensors")), load_config()
    )


def load_tokenizer() -> Tokenizer:
    return Tokenizer.from_file(hf_hub_download(CHECKPOINT, "tokenizer.json"))


def chat(tokenizer: Tokenizer, question: str) -> list[int]:
    """The prompt after which the model answers."""
    turns = f"system\n{SYSTEM}<|im_end|>\n", f"user\n{question}<|im_end|>\n", "assistant\n"
    return tokenizer.encode("".join(f"<|im_start|>{turn}" for turn in turns)).ids


def _with_history(state: rf.State, history: Dim | None) -> rf.State:
    """All layers share one dim, which eager RETURNN allows only once in the state of a loop."""
    return tree.map_structure(lambda leaf: leaf if isinstance(leaf, Tensor) else history, state)


def generate(
    model: TransformerDecoder, prompts: Tensor, *, axis: Dim, limit: int | Tensor
) -> tuple[Tensor, Dim]:
    """The likeliest token at each step, up to and with `END`, but at most `limit` of them."""
    batch, choose = prompts.remaining_dims(axis), partial(rf.reduce_argmax, axis=model.vocab_dim)

    def goes_on(carried: tuple[Any, ...]) -> Tensor:
        steps, _, token, *_ = carried
        return rf.logical_and(steps < limit, rf.reduce_any(token != END, axis=batch))

    def step(carried: tuple[Any, ...]) -> tuple[Any, ...]:
        steps, lengths, token, tokens, state, history = carried
        state, is_active = _with_history(state, history), token != END
        logits, state = model(token, spatial_dim=single_step_dim, state=state)
        token = rf.where(is_active, choose(logits), token)
        lengths += rf.cast(is_active, "int32")
        history = state["0"].self_att.history
        return (
            steps + 1,
            lengths,
            token,
            tokens.push_back(token),
            _with_history(state, None),
            history,
        )

    state = model.default_initial_state(batch_dims=batch)
    logits, state = model(prompts, spatial_dim=axis, state=state, output_only_last_frame=True)
    token, one = choose(logits), rf.ones((), dtype="int32")
    tokens = TensorArray(token.copy_template()).push_back(token)
    start = one, rf.ones(batch, dtype="int32"), token, tokens, _with_history(state, None), axis
    steps, lengths, _, tokens, _, _ = rf.while_loop(goes_on, step, start)
    every, length = Dim(steps, name="steps"), Dim(rf.minimum(lengths, limit), name="length")
    return rf.replace_dim_v2(tokens.stack(axis=every), in_dim=every, out_dim=length), length
