"""Programs whose time goes into loops: two over frames, and two over labels."""

from functools import partial

import numpy as np
import returnn.frontend as rf
from returnn.frontend.decoder.transformer import TransformerDecoder
from returnn.tensor import Dim, Tensor, TensorDict

from batches import Array, Raw, Sampler, padded
from definition import Builder, Step, Workload, draw_weights, sample_frames

# This also makes the examples importable.
from models import BANDS, HEADS, HIDDEN, VOCAB, ctc_inputs, ctc_output

FSA_LABELS, FSA_STATES, ARCS_PER_STATE = 200, 500, 4
LSTM_LAYERS, LSTM_LABELS = 4, 1000
BEAM_SIZE, DECODER_LAYERS, FRAMES_PER_LABEL = 12, 6, 4
NEW_TOKENS = 64
#: Each has an answer of more than `NEW_TOKENS`.
QUESTIONS = [
    "Explain in detail how a compiler turns source code into machine code.",
    "Write a story about a lighthouse keeper.",
    "Describe, step by step, how to bake bread at home, and say what can go wrong at each step.",
    "How does speech recognition work?",
]


def _fsa_forward(b: Builder) -> Step:
    """The total score of all paths from state 0 through an automaton that the batch shares."""
    time, label = b.ragged("time"), Dim(FSA_LABELS, name="label")
    state, arc = Dim(FSA_STATES, name="state"), Dim(FSA_STATES * ARCS_PER_STATE, name="arc")
    b.input("data", b.batch, time, label)
    b.input("arc_from", arc, sparse_dim=state)
    b.input("arc_to", arc, sparse_dim=state)
    b.input("arc_label", arc, sparse_dim=label)
    b.input("arc_weight", arc)

    def step(inputs: TensorDict) -> None:
        def advance(carried: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            t, alpha = carried
            frame = rf.gather(inputs["data"], indices=t, axis=time)
            scores = rf.gather(alpha, indices=inputs["arc_from"], axis=state) + inputs["arc_weight"]
            scores += rf.gather(frame, indices=inputs["arc_label"], axis=label)
            advanced = rf.scatter_logsumexp(scores, indices=inputs["arc_to"], indices_dim=arc)
            return t + 1, rf.where(t < time.get_size_tensor(), advanced, alpha)

        start = rf.where(rf.range_over_dim(state) == 0, rf.zeros([b.batch, state]), float("-inf"))
        _, final = rf.while_loop(
            lambda carried: carried[0] < time.get_dim_value_tensor(),
            advance,
            (rf.zeros((), dtype="int32"), start),
        )
        b.output(rf.reduce_logsumexp(final, axis=state), b.batch)

    return step


def _fsa_inputs(s: Sampler) -> Raw:
    """Each state has a loop, a step to the next state, and jumps."""
    states = np.arange(FSA_STATES, dtype=np.int32)
    jumps = s.rng.integers(FSA_STATES, size=(ARCS_PER_STATE - 2, FSA_STATES), dtype=np.int32)
    targets = np.stack([states, (states + 1) % FSA_STATES, *jumps], axis=1).ravel()
    return (
        sample_frames(s, batch=16, longest=100, features=FSA_LABELS)
        | {"arc_from": np.repeat(states, ARCS_PER_STATE), "arc_to": targets}
        | s.labels("arc_label", FSA_LABELS, len(targets))
        | s.floats("arc_weight", len(targets))
    )


def _blstm_ctc(b: Builder) -> Step:
    time, bands = b.ragged("time"), Dim(BANDS, name="bands")
    cells, vocab = Dim(HIDDEN, name="cells"), Dim(LSTM_LABELS, name="vocab")
    both = cells + cells
    b.input("data", b.batch, time, bands)
    in_dims = [bands, *[both] * (LSTM_LAYERS - 1)]
    b.model.ahead = rf.ModuleList(rf.LSTM(in_dim, cells) for in_dim in in_dims)
    b.model.back = rf.ModuleList(rf.LSTM(in_dim, cells) for in_dim in in_dims)
    b.model.logits = rf.Linear(both, vocab)
    draw_weights(b.model)
    output = ctc_output(b, vocab)

    def run(lstm: rf.LSTM, x: Tensor) -> Tensor:
        return lstm(x, spatial_dim=time, state=lstm.default_initial_state(batch_dims=[b.batch]))[0]

    def step(inputs: TensorDict) -> None:
        x, reverse = inputs["data"], partial(rf.reverse_sequence, axis=time)
        for ahead, back in zip(b.model.ahead, b.model.back, strict=True):
            directions = run(ahead, x), reverse(run(back, reverse(x)))
            x, _ = rf.concat(*((y, cells) for y in directions), out_dim=both)
        output(b.model.logits(x), time, inputs)

    return step


def _blstm_ctc_work(lengths: Array) -> int:
    read = BANDS + 2 * HIDDEN * (LSTM_LAYERS - 1) + HIDDEN * LSTM_LAYERS
    return 2 * HIDDEN * (4 * read + LSTM_LABELS) * lengths.sum()


def _blstm_ctc_constant_work(lengths: Array) -> int:
    """On the features, and on the initial states."""
    return 8 * HIDDEN * (BANDS * lengths.sum() + HIDDEN * LSTM_LAYERS * len(lengths))


def _beam_search(b: Builder) -> Step:
    """From an encoder's output to the best hypothesis, and the scores of the whole beam."""
    from search import BeamSearch

    time, hidden = b.ragged("time"), Dim(HIDDEN, name="hidden")
    b.input("data", b.batch, time, hidden)
    vocab = Dim(VOCAB, name="vocab")
    b.model = TransformerDecoder(
        hidden, vocab, hidden, num_layers=DECODER_LAYERS, num_heads=HEADS, share_embedding=False
    )
    draw_weights(b.model)
    # A few labels get most of the probability, as after training. Else rounding would decide ties.
    b.model.logits.weight.assign(b.model.logits.weight * 8)
    search = BeamSearch(b.model, BEAM_SIZE, b.wrap_step)

    def step(inputs: TensorDict) -> None:
        limits = time.get_size_tensor() // FRAMES_PER_LABEL
        labels, length, scores, beam = search(inputs["data"], axis=time, limits=limits)
        first = rf.zeros([b.batch], dtype="int32", sparse_dim=beam)
        labels, length = rf.nested.gather_nested((labels, length), indices=first)
        b.output(labels, b.batch, length)
        b.output(scores, b.batch, beam, name="scores")

    return step


def _beam_search_work(lengths: Array) -> int:
    """If no hypothesis ends before its limit."""
    total = DECODER_LAYERS * 2 * HIDDEN**2 * lengths.sum()
    for frames in lengths:
        for step in range(frames // FRAMES_PER_LABEL):
            layer = 14 * HIDDEN + 2 * (step + 1 + frames)
            total += (BEAM_SIZE if step else 1) * HIDDEN * (DECODER_LAYERS * layer + VOCAB)
    return total


def _generation(b: Builder) -> Step:
    import smollm

    time = b.ragged("time")
    b.model = smollm.load_pretrained()
    b.input("data", b.batch, time, sparse_dim=b.model.vocab_dim)

    def step(inputs: TensorDict) -> None:
        tokens, length = smollm.generate(b.model, inputs["data"], axis=time, limit=NEW_TOKENS)
        b.output(tokens, b.batch, length)

    return step


def _generation_inputs(s: Sampler) -> Raw:
    """One question for `single`, two for `tiny`, and else all."""
    import smollm

    tokenizer, count = smollm.load_tokenizer(), {"single": 1, "tiny": 2}.get(s.profile)
    questions = [QUESTIONS[i] for i in s.rng.permutation(len(QUESTIONS))[:count]] * s.scale
    rows = [smollm.chat(tokenizer, question) for question in questions]
    lengths = np.array([len(row) for row in rows], np.int32)
    values = s.rng.integers(tokenizer.get_vocab_size(), size=padded("B", lengths), dtype=np.int32)
    for target, row in zip(values, rows, strict=True):
        target[: len(row)] = row
    return s.entry("data", values, "B", lengths)


def _smollm_matrices() -> tuple[int, int, int]:
    """The elements of those in the layers and of the embedding, and the layers' total width."""
    import smollm

    config = smollm.load_config()
    hidden, layers = config["hidden_size"], config["num_hidden_layers"]
    keys = hidden * config["num_key_value_heads"] // config["num_attention_heads"]
    layer = hidden * (2 * hidden + 2 * keys + 3 * config["intermediate_size"])
    return layers * layer, hidden * config["vocab_size"], layers * hidden


def _generation_work(lengths: Array) -> int:
    layers, embedding, width = _smollm_matrices()
    positions = lengths + NEW_TOKENS - 1
    return (positions * (layers + width * (positions + 1)) + NEW_TOKENS * embedding).sum()


def _generation_bytes() -> int:
    layers, embedding, _ = _smollm_matrices()
    return 4 * NEW_TOKENS * (layers + embedding)


LOOPS = {
    workload.name: workload
    for workload in [
        Workload("fsa_forward", _fsa_forward, _fsa_inputs, has_gradients=False),
        Workload(
            "blstm_ctc",
            _blstm_ctc,
            partial(ctc_inputs, longest=250, vocab=LSTM_LABELS),
            multiply_adds=_blstm_ctc_work,
            constant_multiply_adds=_blstm_ctc_constant_work,
        ),
        Workload(
            "beam_search",
            _beam_search,
            partial(sample_frames, batch=4, longest=120, features=HIDDEN),
            multiply_adds=_beam_search_work,
            has_gradients=False,
        ),
        Workload(
            "generation",
            _generation,
            _generation_inputs,
            multiply_adds=_generation_work,
            streamed_bytes=_generation_bytes,
            has_gradients=False,
        ),
    ]
}
