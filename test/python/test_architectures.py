"""RETURNN's encoders and decoders in many configurations. A remark fails a test."""

import pytest
import returnn.frontend as rf
from returnn.frontend.decoder.transformer import FeedForwardGated, TransformerDecoder
from returnn.frontend.encoder.conformer import ConformerConvSubsample, ConformerEncoder
from returnn.frontend.encoder.e_branchformer import EBranchformerLayer
from returnn.frontend.encoder.transformer import TransformerEncoder
from returnn.tensor import Dim, single_step_dim

from harness import Batch, assert_close, behavior_version, call_python, remarks_on

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same' with even kernel")

BATCH = Batch(4)
B, T, S = BATCH.batch, BATCH.dynamic("time", [13, 8, 0, 10]), BATCH.dynamic("text", [1, 6, 0, 3])
F, D, V = Dim(7, name="feature"), Dim(8, name="hidden"), Dim(11, name="vocab")
BATCH.add("audio", [B, T, F])
BATCH.add("tokens", [B, S], dtype="int32", sparse_dim=V)

TOLERANCE = 2e-4
GATED = rf.build_dict(FeedForwardGated, ff_dim=6, gate_activation=rf.sigmoid)


def subsampling(**options):
    return ConformerConvSubsample(F, **{"out_dims": [2, 3], "filter_sizes": [(3, 3)] * 2} | options)


def conformer(**options):
    defaults = {"input_layer": None, "num_layers": 1, "num_heads": 2, "ff_dim": Dim(6, name="ff")}
    if "encoder_layer" not in options:
        defaults["conv_kernel_size"] = 4
    model = BATCH.randomize(ConformerEncoder(F, D, **defaults | options))

    def function(audio, tokens):
        encoded, time = model(audio, in_spatial_dim=T)
        return encoded.copy_transpose([B, time, D])

    return function, model


def e_branchformer(input_layer=None, **options):
    layer = rf.build_dict(EBranchformerLayer, cgmlp_ff_dim=4, cgmlp_conv_kernel=5, **options)
    return conformer(input_layer=input_layer, encoder_layer=layer)


def encoder(**options):
    model = BATCH.randomize(TransformerEncoder(V, D, **{"num_layers": 1, "num_heads": 2} | options))
    return lambda audio, tokens: model(tokens, spatial_dim=S).copy_transpose([B, S, D]), model


def decoder(source_dim=None, goes_on=False, **options):
    model = TransformerDecoder(source_dim, V, D, **{"num_layers": 1, "num_heads": 2} | options)

    def function(audio, tokens):
        source = model.transform_encoder(audio, axis=T) if source_dim else None
        state = model.default_initial_state(batch_dims=[B])
        history = rf.shift_right(tokens, axis=S, pad_value=0)
        logits, state = model(history, spatial_dim=S, state=state, encoder=source)
        results = [logits.copy_transpose([B, S, V])]
        if goes_on:
            label = rf.gather(tokens, indices=0, axis=S, clip_to_valid=True)
            results.append(
                model(label, spatial_dim=single_step_dim, state=state, encoder=source)[0]
            )
        return results

    return function, BATCH.randomize(model)


MODELS = {
    "conformer": lambda: conformer(
        input_layer=subsampling(pool_sizes=[(1, 2)], strides=[(1, 1), (3, 1)]), num_layers=2
    ),
    "conformer_pooled": lambda: conformer(
        input_layer=subsampling(filter_sizes=[(2, 3), (3, 2)], pool_sizes=[(2, 1), (3, 3)]),
        conv_norm=rf.LayerNorm,
        conv_kernel_size=31,
    ),
    "conformer_valid": lambda: conformer(
        input_layer=subsampling(strides=[2, 1], padding="valid"),
        conv_norm=rf.build_dict(rf.GroupNormSpatial, num_groups=2),
        pos_enc=rf.sinusoidal_positional_encoding,
        encoder_layer_opts={"self_att": rf.SelfAttention},
    ),
    "conformer_rotary": lambda: conformer(
        conv_norm=rf.build_dict(rf.GroupNorm, num_groups=2),
        encoder_layer_opts={
            "self_att": rf.RotaryPosSelfAttention,
            "norm": rf.RMSNorm,
            "ff": FeedForwardGated,
        },
    ),
    "conformer_learned": lambda: conformer(
        ff_activation=rf.relu_square,
        encoder_layer_opts={
            "conv_norm_opts": {"use_mask": False},
            "self_att_opts": {
                "learnable_pos_emb": True,
                "learnable_pos_emb_clipping": 3,
                "with_bias": False,
                "with_linear_pos": False,
                "with_pos_bias": False,
                "separate_pos_emb_per_head": False,
            },
        },
    ),
    "e_branchformer": lambda: e_branchformer(subsampling(strides=[(2, 2), (1, 2)])),
    "e_branchformer_rotary": lambda: e_branchformer(
        self_att=rf.RotaryPosSelfAttention, norm=rf.RMSNorm, merge_conv_kernel=4
    ),
    "encoder": lambda: encoder(num_layers=2),
    "encoder_relative": lambda: encoder(
        pos_enc=None,
        embed_dim=Dim(4, name="embedding"),
        ff=GATED,
        layer_opts={"self_att": rf.RelPosSelfAttention},
    ),
    "decoder": lambda: decoder(F, goes_on=True),
    "decoder_projected": lambda: decoder(
        embed_dim=Dim(4, name="embedding"), logits_with_bias=True, num_heads=4
    ),
    "decoder_llama": lambda: decoder(
        num_layers=2,
        pos_enc=None,
        norm=rf.RMSNorm,
        ff=GATED,
        layer_opts={
            "self_att": rf.RotaryPosCausalSelfAttention,
            "self_att_opts": {"with_bias": False},
        },
    ),
    "decoder_relative": lambda: decoder(
        F, pos_enc=None, layer_opts={"self_att": rf.RelPosCausalSelfAttention}
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_sequence_in_a_batch_gets_its_result_alone(name, target):
    function, model = MODELS[name]()
    BATCH.check_alone(function, target, model=model, tolerance=TOLERANCE)


def check_batch(name):
    """RETURNN gives NaN where there are no keys, so the empty sequence is left out."""
    function, model = MODELS[name]()
    results = BATCH.run(function, "cpu", "as given", model=model)
    for key, expected in BATCH.eager(function, "as given", model).items():
        rows = [0, 1, 3] if expected.ndim else ()
        assert_close(results[key][rows], expected[rows], key, TOLERANCE)


@pytest.mark.parametrize(
    ("name", "version"),
    [("conformer", 16), ("conformer_pooled", 22), ("conformer", 23), ("e_branchformer", 21)],
)
def test_an_old_version_reads_padding(name, version):
    with behavior_version(version), remarks_on(__file__, "cpu"):
        check_batch(name)


@pytest.mark.parametrize(
    ("name", "version"),
    [("conformer", 24), ("conformer", 28), ("encoder", 16), ("decoder_llama", 16), ("decoder", 19)],
)
def test_an_old_version_reads_no_padding(name, version):
    with behavior_version(version):
        check_batch(name)


PRINT_PROGRAMS = """
import sys
sys.path[:0] = sys.argv[1:]
import conftest
from test_architectures import BATCH, MODELS

for build in MODELS.values():
    function, model = build()
    print(BATCH.compile(function, "interpreter", model=model).text)
"""


def test_programs_have_the_same_text_in_every_process(request):
    texts = [
        call_python("-c", PRINT_PROGRAMS, request.path.parent, PYTHONHASHSEED=seed).stdout
        for seed in "12"
    ]
    assert texts[0] == texts[1]
    assert texts[0].count("func.func") == len(MODELS)
