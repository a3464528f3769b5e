"""Two blocks and three whole models, with the work that their valid frames need.

docs/benchmarks.md says what is counted as work.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import returnn.frontend as rf
from returnn.frontend.decoder.transformer import FeedForwardGated, TransformerDecoder
from returnn.frontend.encoder.conformer import ConformerConvSubsample, ConformerEncoder
from returnn.tensor import Dim, Tensor, TensorDict

from batches import Array, Raw, Sampler, padded
from definition import Builder, Step, Workload, draw_weights, sample_frames, sample_seeded_frames

# Only the functions for wav2vec2 import from there, which spares the others its libraries.
sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))

HIDDEN, HEADS, VOCAB = 512, 8, 10_000
GATED_INNER, CONFORMER_INNER = 1536, 2048
BANDS, LM_LAYERS = 80, 6
#: A subword every 0.3 s.
FRAMES_PER_TARGET = 30


def ctc_output(b: Builder, vocab: Dim) -> Callable[[Tensor, Dim, TensorDict], None]:
    """Marks the log-probabilities of logits, or in training their loss. Label 0 is the blank."""
    labels = b.ragged("labels")
    if b.is_training:
        b.input("targets", b.batch, labels, sparse_dim=vocab)

    def output(logits: Tensor, frames: Dim, inputs: TensorDict) -> None:
        if not b.is_training:
            b.output(rf.log_softmax(logits, axis=vocab), b.batch, frames, vocab)
            return
        losses = rf.ctc_loss(
            logits=logits,
            targets=inputs["targets"],
            input_spatial_dim=frames,
            targets_spatial_dim=labels,
            blank_index=0,
        )
        b.output(rf.reduce_sum(losses, axis=b.batch))

    return output


def ctc_inputs(s: Sampler, *, longest: int, vocab: int) -> Raw:
    raw = sample_frames(s, batch=8, longest=longest, features=BANDS)
    if s.is_training:
        raw |= s.labels("targets", vocab - 1, "B", -(-raw["data:size1"] // FRAMES_PER_TARGET))
        raw["targets"] += 1
    return raw


def _gated_ffn(b: Builder) -> Step:
    time, hidden = b.ragged("time"), Dim(HIDDEN, name="hidden")
    b.input("data", b.batch, time, hidden)
    b.seed(b.batch, time, hidden)
    b.model = FeedForwardGated(
        hidden, ff_dim=GATED_INNER, activation=rf.swish, gate_activation=rf.sigmoid
    )
    draw_weights(b.model)
    return lambda inputs: b.output(b.model(inputs["data"]), b.batch, time, hidden)


def _gated_ffn_work(lengths: Array) -> int:
    return 3 * HIDDEN * GATED_INNER * lengths.sum()


def _rel_pos_attention(b: Builder) -> Step:
    time, hidden = b.ragged("time"), Dim(HIDDEN, name="hidden")
    b.input("data", b.batch, time, hidden)
    b.seed(b.batch, time, hidden)
    b.model = rf.RelPosSelfAttention(
        hidden, hidden, key_dim_total=hidden, value_dim_total=hidden, num_heads=HEADS
    )
    draw_weights(b.model)
    return lambda inputs: b.output(b.model(inputs["data"], axis=time), b.batch, time, hidden)


def _positions_work(lengths: Array) -> int:
    return HIDDEN**2 * (2 * lengths.max() - 1)


def _rel_pos_attention_work(lengths: Array) -> int:
    return HIDDEN * (4 * HIDDEN * lengths + 3 * lengths**2).sum() + _positions_work(lengths)


def _rel_pos_attention_constant_work(lengths: Array) -> int:
    return 3 * HIDDEN**2 * lengths.sum() + _positions_work(lengths)


def _conformer_ctc(b: Builder, layers: int) -> Step:
    """From log-mel features every 10 ms to CTC log-probabilities every 60 ms."""
    time, bands = b.ragged("time"), Dim(BANDS, name="bands")
    hidden, vocab = Dim(HIDDEN, name="hidden"), Dim(VOCAB, name="vocab")
    b.input("data", b.batch, time, bands)
    subsampling = ConformerConvSubsample(
        bands,
        out_dims=[32, 64, 64],
        filter_sizes=[(3, 3)] * 3,
        pool_sizes=[(1, 2)],
        strides=[(1, 1), (3, 1), (2, 1)],
    )
    inner = Dim(CONFORMER_INNER, name="inner")
    b.model.encoder = ConformerEncoder(
        bands, hidden, input_layer=subsampling, num_layers=layers, num_heads=HEADS, ff_dim=inner
    )
    b.model.logits = rf.Linear(hidden, vocab)
    draw_weights(b.model)
    output = ctc_output(b, vocab)

    def step(inputs: TensorDict) -> None:
        encoded, frames = b.model.encoder(inputs["data"], in_spatial_dim=time)
        output(b.model.logits(encoded), frames, inputs)

    return step


def _conformer_ctc_work(lengths: Array, layers: int) -> int:
    thirds, frames, pooled = (lengths + 2) // 3, (lengths + 5) // 6, BANDS // 2
    subsampling = 9 * (BANDS * 32 * lengths + pooled * 64 * (32 * thirds + 64 * frames)).sum()
    ends = HIDDEN * (pooled * 64 + VOCAB) * frames.sum()
    feed_forward, convolution = 4 * HIDDEN * CONFORMER_INNER, HIDDEN * (3 * HIDDEN + 32)
    layer = (feed_forward + convolution) * frames.sum() + _rel_pos_attention_work(frames)
    return subsampling + ends + layers * layer


def _conformer_ctc_constant_work(lengths: Array, layers: int) -> int:
    return 9 * BANDS * 32 * lengths.sum() + layers * _positions_work((lengths + 5) // 6)


def _conformer(name: str, layers: int) -> Workload:
    return Workload(
        name,
        partial(_conformer_ctc, layers=layers),
        partial(ctc_inputs, longest=800, vocab=VOCAB),
        multiply_adds=partial(_conformer_ctc_work, layers=layers),
        constant_multiply_adds=partial(_conformer_ctc_constant_work, layers=layers),
    )


def _transformer_lm(b: Builder) -> Step:
    """A Llama-style language model scores an n-best list. Label 0 starts a sentence."""
    time, vocab = b.ragged("time"), Dim(VOCAB, name="vocab")
    b.input("data", b.batch, time, sparse_dim=vocab)
    attention = {"self_att": rf.RotaryPosCausalSelfAttention, "self_att_opts": {"with_bias": False}}
    b.model = TransformerDecoder(
        None,
        vocab,
        Dim(HIDDEN, name="hidden"),
        num_layers=LM_LAYERS,
        num_heads=HEADS,
        pos_enc=None,
        norm=rf.RMSNorm,
        ff=FeedForwardGated,
        layer_opts=attention,
    )
    draw_weights(b.model)

    def step(inputs: TensorDict) -> None:
        history = rf.shift_right(inputs["data"], axis=time, pad_value=0)
        state = b.model.default_initial_state(batch_dims=[b.batch])
        logits, _ = b.model(history, spatial_dim=time, state=state)
        scores = rf.gather(rf.log_softmax(logits, axis=vocab), indices=inputs["data"], axis=vocab)
        if b.is_training:
            b.output(-rf.reduce_sum(scores, axis=[b.batch, time]))
        else:
            b.output(rf.reduce_sum(scores, axis=time), b.batch)
            b.output(scores, b.batch, time, name="token_scores")

    return step


def _transformer_lm_inputs(s: Sampler) -> Raw:
    return s.labels("data", VOCAB, "B", s.lengths(32, 40))


def _transformer_lm_work(lengths: Array) -> int:
    pairs = (lengths * (lengths + 1) // 2).sum()
    layer = 4 * HIDDEN**2 * lengths.sum() + 2 * HIDDEN * pairs + _gated_ffn_work(lengths)
    return LM_LAYERS * layer + HIDDEN * VOCAB * lengths.sum()


def _wav2vec2(b: Builder) -> Step:
    import wav2vec2

    samples = b.ragged("samples")
    b.input("data", b.batch, samples)
    b.model = wav2vec2.load_pretrained()

    def step(inputs: TensorDict) -> None:
        logits, frames = b.model(inputs["data"], axis=samples)
        b.output(logits, b.batch, frames, b.model.vocab_dim)

    return step


def _wav2vec2_inputs(s: Sampler) -> Raw:
    """For `mixed` the five recordings in some order, and else excerpts of their speech."""
    import asr
    import recordings

    speech = [asr.read_waveform(path) for path in recordings.librivox()]
    if s.profile == "mixed":
        rows = [speech[i] for i in s.rng.permutation(len(speech))] * s.scale
    else:
        joined = np.concatenate(speech)
        rows = [
            np.resize(np.roll(joined, s.rng.integers(len(joined))), length)
            for length in s.lengths(len(speech), max(map(len, speech)))
        ]
    lengths = np.array([len(row) for row in rows], np.int32)
    values = s.rng.standard_normal(padded("B", lengths), dtype=np.float32)
    for target, row in zip(values, rows, strict=True):
        target[: len(row)] = row
    return s.entry("data", values, "B", lengths)


def _wav2vec2_work(lengths: Array) -> int:
    import wav2vec2

    config = wav2vec2.load_config()
    total, channels, hidden = 0, 1, config["hidden_size"]
    convs = zip(config["conv_dim"], config["conv_kernel"], config["conv_stride"], strict=True)
    for out_channels, size, stride in convs:
        lengths = (lengths - size) // stride + 1
        total += channels * out_channels * size * lengths.sum()
        channels = out_channels
    group = hidden // config["num_conv_pos_embedding_groups"]
    ends = channels + group * config["num_conv_pos_embeddings"] + config["vocab_size"]
    layer = (4 * hidden + 2 * config["intermediate_size"] + 2 * lengths) * lengths
    return total + hidden * (ends * lengths + config["num_hidden_layers"] * layer).sum()


MODELS = {
    workload.name: workload
    for workload in [
        Workload(
            "gated_ffn",
            _gated_ffn,
            partial(sample_seeded_frames, batch=16, longest=100, features=HIDDEN),
            multiply_adds=_gated_ffn_work,
            constant_multiply_adds=lambda lengths: 2 * HIDDEN * GATED_INNER * lengths.sum(),
        ),
        Workload(
            "rel_pos_attention",
            _rel_pos_attention,
            partial(sample_seeded_frames, batch=8, longest=250, features=HIDDEN),
            multiply_adds=_rel_pos_attention_work,
            constant_multiply_adds=_rel_pos_attention_constant_work,
        ),
        _conformer("conformer_ctc", layers=12),
        Workload(
            "transformer_lm",
            _transformer_lm,
            _transformer_lm_inputs,
            multiply_adds=_transformer_lm_work,
        ),
        Workload(
            "wav2vec2",
            _wav2vec2,
            _wav2vec2_inputs,
            multiply_adds=_wav2vec2_work,
            has_gradients=False,
        ),
    ]
}
#: Shows what the number of layers does to the number of kernels.
SHALLOW_CONFORMER = _conformer("conformer_ctc_3", layers=3)
