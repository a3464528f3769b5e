"""A beam search that is a Python loop over jitted functions, and jit under RETURNN's engine."""

import json

import pytest
import returnn.frontend as rf
import torch
from returnn.frontend.decoder.transformer import TransformerDecoder
from returnn.frontend.encoder.conformer import ConformerConvSubsample, ConformerEncoder
from returnn.tensor import Dim, Tensor, single_step_dim

import rf_mlir
from harness import call_python

FEATURE, VOCAB, END = Dim(8, name="feature"), Dim(7, name="vocab"), 0


class Model(rf.Module):
    def __init__(self, **decoder_options):
        width = Dim(16, name="model")
        subsample = ConformerConvSubsample(
            FEATURE, out_dims=[Dim(4, name="conv")], filter_sizes=[(3, 3)], strides=[(2, 1)]
        )
        self.encoder = ConformerEncoder(
            FEATURE,
            width,
            num_layers=1,
            input_layer=subsample,
            ff_dim=width,
            conv_kernel_size=3,
            num_heads=2,
        )
        self.decoder = TransformerDecoder(
            width, VOCAB, width, num_layers=2, ff_dim=32, num_heads=2, **decoder_options
        )

    def encode(self, features, time):
        encoded, frames = self.encoder(features, in_spatial_dim=time)
        return self.decoder.transform_encoder(encoded, axis=frames), frames

    def step(self, labels, state, encoder):
        logits, state = self.decoder(
            labels, spatial_dim=single_step_dim, state=state, encoder=encoder
        )
        return rf.log_softmax(logits, axis=VOCAB), state


def utterances(lengths):
    batch = Dim(rf.convert_to_tensor(len(lengths)), name="batch")
    time = Dim(rf.convert_to_tensor(torch.tensor(lengths).int(), dims=[batch]), name="time")
    values = torch.randn(len(lengths), max(lengths), FEATURE.dimension)
    return rf.convert_to_tensor(values, dims=[batch, time, FEATURE], feature_dim=FEATURE), time


def search(model, encode, step, features, time):
    """The beam grows from 1 over 7 to 12, and is a new dim in each step."""
    encoder, frames = encode(features, time)
    batch, beam = features.dims[0], Dim(1, name="initial-beam")
    state = model.decoder.default_initial_state(batch_dims=[batch, beam])
    labels = rf.constant(END, dims=[batch, beam], sparse_dim=VOCAB)
    scores, ended = rf.zeros([batch, beam]), rf.constant(False, dims=[batch, beam])
    only_end = rf.sparse_to_dense(END, axis=VOCAB, label_value=0.0, other_value=-1e30)
    hypotheses = torch.zeros(int(batch.get_dim_value()), 1, 0, dtype=torch.int64)
    for i in range(int(frames.get_dim_value())):
        log_probs, state = step(labels, state, encoder)
        scores, (sources, labels), beam = rf.top_k(
            scores + rf.where(ended, only_end, log_probs),
            k_dim=Dim(min(12, beam.dimension * VOCAB.dimension), name=f"beam-{i}"),
            axis=[beam, VOCAB],
        )
        state = rf.nested.gather_nested(state, indices=sources)
        ended = rf.gather(ended, indices=sources) | (labels == END)
        kept = hypotheses.take_along_dim(sources.raw_tensor[..., None], 1)
        hypotheses = torch.cat([kept, labels.raw_tensor[..., None]], 2)
        if ended.raw_tensor.all():
            break
    return hypotheses, scores.raw_tensor


ROTARY = {"pos_enc": None, "layer_opts": {"self_att": rf.RotaryPosCausalSelfAttention}}
RELATIVE = {"pos_enc": None, "layer_opts": {"self_att": rf.RelPosCausalSelfAttention}}


@pytest.mark.parametrize("options", [{}, ROTARY, RELATIVE])
def test_a_python_beam_search_gives_the_hypotheses_of_eager_code(options):
    rf.set_random_seed(1)
    model = Model(share_embedding=False, **options)
    encode, step = rf_mlir.jit(model.encode), rf_mlir.jit(model.step)
    for lengths in ([11, 4, 8], [7], [5, 14]):
        features, time = utterances(lengths)
        with torch.no_grad(), torch.compiler.set_stance("force_eager"):
            hypotheses, scores = search(model, encode, step, features, time)
            expected, expected_scores = search(model, model.encode, model.step, features, time)
        assert hypotheses.shape[1:] == (12, (max(lengths) + 1) // 2)
        assert torch.equal(hypotheses, expected)
        torch.testing.assert_close(scores, expected_scores)
    # The labels of the first step are int32, and later ones int64.
    assert (encode.compilations, step.compilations) == (1, 2)


def test_a_prefix_and_chunks_fill_the_cache_that_steps_continue():
    rf.set_random_seed(1)
    width, batch = Dim(8, name="model"), Dim(2, name="batch")
    decoder = TransformerDecoder(None, VOCAB, width, num_layers=1, ff_dim=8, num_heads=2)
    jitted = rf_mlir.jit(decoder, target="interpreter")
    states = [decoder.default_initial_state(batch_dims=[batch])] * 2
    for size in (3, 2, 4, None, None):
        axis = Dim(size, name="chunk") if size else single_step_dim
        dims = [batch, axis] if size else [batch]
        values = torch.randint(7, [dim.dimension for dim in dims])
        labels = Tensor("labels", dims, "int64", sparse_dim=VOCAB, raw_tensor=values)
        with torch.no_grad():
            logits, states[0] = jitted(labels, spatial_dim=axis, state=states[0])
            expected, states[1] = decoder(labels, spatial_dim=axis, state=states[1])
        actual = logits.copy_compatible_to_dims_raw(expected.dims)
        torch.testing.assert_close(actual, expected.raw_tensor)
        assert states[0]["0"].self_att.accum_axis == states[1]["0"].self_att.accum_axis
    assert jitted.compilations == 3


CONFIG = '''#!rnn.py
import json
import returnn.frontend as rf
import torch
from returnn.forward_iface import ForwardCallbackIface
from returnn.tensor import Dim, Tensor, batch_dim
import rf_mlir

backend, task, device, behavior_version, log_verbosity = "torch", "forward", "cpu", 30, 1
batch_size, max_seqs, allow_random_model_init, random_seed = 1000, 3, True, 1
time, frames = Dim(None, name="time"), Dim(None, name="frames")
feature, classes = Dim(9, name="feature"), Dim(4, name="classes")
extern_data = {"data": {"dims": [batch_dim, time, feature], "dtype": "float32"}}
model_outputs = {"output": {"dims": [batch_dim, frames, classes], "dtype": "float32"}}
model_outputs["data"] = extern_data["data"]
forward_data = {"class": "Task12AXDataset", "num_seqs": 7}


def get_model(**_):
    return rf.Conv1d(feature, classes, 3, strides=2, padding="same")


def forward_step(*, model, extern_data, **_):
    logits, out_dim = model(extern_data["data"], in_spatial_dim=time)
    frames.declare_same_as(out_dim)
    rf.get_run_ctx().mark_as_default_output(rf.log_softmax(logits, axis=classes))
    rf.get_run_ctx().mark_as_output(extern_data["data"], "data")


forward_step = rf_mlir.jit(forward_step)


class forward_callback(ForwardCallbackIface):
    """Repeats each sequence in eager code."""

    def init(self, *, model):
        self.model, self.errors = model, []

    def process_seq(self, *, seq_tag, outputs):
        data = torch.tensor(outputs["data"].raw_tensor)
        length = Dim(len(data), name="length")
        data = rf.convert_to_tensor(data, dims=[length, feature])
        logits, out_dim = self.model(data, in_spatial_dim=length)
        expected = rf.log_softmax(logits, axis=classes).copy_transpose([out_dim, classes])
        self.errors.append(abs(outputs["output"].raw_tensor - expected.raw_tensor.numpy()).max())

    def finish(self):
        with open(__file__ + ".json", "w") as file:
            json.dump([forward_step.compilations, list(map(float, self.errors))], file)
'''


def test_a_jitted_forward_step_runs_in_the_engine_of_returnn(tmp_path):
    (tmp_path / "config.py").write_text(CONFIG)
    call_python("-m", "returnn", str(tmp_path / "config.py"))
    compilations, errors = json.loads((tmp_path / "config.py.json").read_text())
    assert (compilations, len(errors)) == (1, 7)
    assert max(errors) < 1e-5
