"""Decoders in loops, with growing caches and changing beams, against eager RETURNN."""

import pytest
import returnn.frontend as rf
from returnn.frontend.decoder.transformer import TransformerDecoder
from returnn.tensor import Dim, Tensor, single_step_dim

import rf_mlir
from harness import Batch, assert_close
from search import END, BeamSearch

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


class Search:
    """A batch and a decoder with which some hypotheses end before their limit."""

    def __init__(self):
        self.b, self.time = encoded_batch([7, 2, 4])
        self.decoder = make_decoder(self.b, layers=2, share_embedding=False, logits_with_bias=True)
        self.decoder.logits.weight.raw_tensor.data *= 4
        self.decoder.logits.bias.raw_tensor.data[END] = 4.5

    def function(self, search=None):
        search, batch, time = search or BeamSearch(self.decoder, 12), self.b.batch, self.time

        def find(encoder):
            labels, length, scores, beam = search(encoder, axis=time, limits=time.get_size_tensor())
            return labels.copy_transpose([batch, beam, length]), scores.copy_transpose(
                [batch, beam]
            )

        return find

    def check(self, actual):
        expected = self.b.eager(self.function())
        assert len(set(expected["0:size2"][0].tolist())) > 2
        for key in ("0", "0:size2", "1"):
            assert_close(actual[key], expected[key], key)


def test_a_compiled_search_finds_the_hypotheses_of_eager(target):
    s = Search()
    s.check(s.b.run(s.function(), target, model=s.decoder))


def test_so_does_one_with_a_jitted_step():
    s = Search()
    search = BeamSearch(s.decoder, 12, rf_mlir.jit)
    s.check(s.b.eager(s.function(search)))
    assert search.advance.compilations <= 2


def test_so_does_a_whole_search_under_jit():
    s = Search()
    s.check(s.b.eager(rf_mlir.jit(s.function(), target="interpreter")))


def test_each_hypothesis_has_the_score_of_its_labels():
    s = Search()

    def both_scores(encoder):
        labels, scores = s.function()(encoder)
        *batch, length = labels.dims
        ended, (longer,) = rf.pad(labels, axes=[length], padding=[(0, 1)], value=END)
        logits, _ = s.decoder(
            rf.shift_right(ended, axis=longer, pad_value=END),
            spatial_dim=longer,
            state=s.decoder.default_initial_state(batch_dims=batch),
            encoder=s.decoder.transform_encoder(encoder, axis=s.time),
        )
        log_probs = rf.gather(rf.log_softmax(logits, axis=vocab), indices=ended, axis=vocab)
        counts = rf.combine_bc(rf.range_over_dim(longer), "-", s.time.get_size_tensor()) < 0
        return scores, rf.reduce_sum(rf.where(counts, log_probs, 0), axis=longer)

    results = s.b.run(both_scores, "interpreter", model=s.decoder)
    assert_close(results["0"], results["1"])
