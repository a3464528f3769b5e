"""Decoders in loops, with growing caches and changing beams, against eager RETURNN."""

import pytest
import returnn.frontend as rf
from returnn.frontend.decoder.transformer import TransformerDecoder
from returnn.tensor import Dim, Tensor, single_step_dim

from harness import Batch, assert_close
from search import BeamSearch

hidden, vocab = Dim(8, name="hidden"), Dim(14, name="vocab")

POSITIONS = {
    "sinusoidal": {},
    "rotary": {"pos_enc": None, "layer_opts": {"self_att": rf.RotaryPosCausalSelfAttention}},
    "relative": {"pos_enc": None, "layer_opts": {"self_att": rf.RelPosCausalSelfAttention}},
}


def make_decoder(b, layers=1, **options):
    return b.randomize(
        TransformerDecoder(
            hidden, vocab, hidden, num_layers=layers, num_heads=2, ff_dim=12, **options
        )
    )


def encoded_batch(lengths):
    b = Batch(len(lengths))
    time = b.dynamic("time", lengths)
    b.add("encoder", [b.batch, time, hidden])
    return b, time


@pytest.mark.parametrize("positions", POSITIONS)
def test_steps_in_a_scan_equal_the_whole_sequence(positions, target):
    b, time = encoded_batch([5, 2, 3])
    labels = b.dynamic("labels", [2, 5, 1])
    b.add("history", [b.batch, labels], dtype="int32", sparse_dim=vocab)
    decoder = make_decoder(b, **POSITIONS[positions])

    def start(encoder):
        encoded = decoder.transform_encoder(encoder, axis=time)
        return encoded, decoder.default_initial_state(batch_dims=[b.batch])

    def in_steps(encoder, history):
        encoded, initial = start(encoder)
        logits, _, _ = rf.scan(
            spatial_dim=labels,
            xs=history,
            ys=Tensor("logits", [b.batch, vocab], "float32"),
            initial=initial,
            body=lambda x, s: decoder(x, spatial_dim=single_step_dim, state=s, encoder=encoded),
        )
        return logits.copy_transpose([b.batch, labels, vocab])

    def at_once(encoder, history):
        encoded, initial = start(encoder)
        logits, _ = decoder(history, spatial_dim=labels, state=initial, encoder=encoded)
        return logits.copy_transpose([b.batch, labels, vocab])

    actual = b.check(in_steps, target, model=decoder)
    assert_close(actual["output"], b.eager(at_once, model=decoder)["output"])


def test_a_beam_search_finds_the_hypotheses_of_eager(target):
    b, time = encoded_batch([7, 2, 4])
    decoder = make_decoder(b, layers=2, share_embedding=False)
    decoder.logits.weight.raw_tensor.data *= 4

    def function(encoder):
        search = BeamSearch(decoder, 12)
        labels, length, scores, beam = search(encoder, axis=time, limits=time.get_size_tensor())
        return labels.copy_transpose([b.batch, beam, length]), scores.copy_transpose(
            [b.batch, beam]
        )

    actual, expected = b.run(function, target, model=decoder), b.eager(function, model=decoder)
    for key in ("0", "0:size2", "1"):
        assert_close(actual[key], expected[key], key)
    assert len(set(actual["0:size2"][0].tolist())) > 2  # Some end early.
