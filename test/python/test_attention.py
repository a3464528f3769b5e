"""Matrix products and attention."""

import numpy as np
import pytest
import returnn.frontend as rf
from returnn.tensor import Dim, single_step_dim

from harness import Batch, assert_close, remarks_on

BATCH = Batch(3)
B, T, S = BATCH.batch, BATCH.dynamic("time", [5, 1, 3]), BATCH.dynamic("source", [2, 6, 4])
F, G = Dim(8, name="feature"), Dim(3, name="other")
BATCH.add("x", [B, T, F])
BATCH.add("y", [B, S, F])
BATCH.add("w", [G, F])

PRODUCTS = {
    "weight": lambda x, y, w: [rf.matmul(x, w, reduce=F), rf.matmul(w, x, reduce=F)],
    "batched": lambda x, y, w: rf.matmul(x, y, reduce=F),
    "dot": lambda x, y, w: rf.matmul(x, x, reduce=F),
    "two_dims": lambda x, y, w: rf.matmul(w, w, reduce=[F, G]),
    "outer": lambda x, y, w: rf.matmul(x, w, reduce=[]),
    "dim_of_one_operand": lambda x, y, w: rf.matmul(x, w, reduce=[F, G]),
    "integers": lambda x, y, w: rf.matmul(rf.cast(x, "int64"), rf.cast(w, "int64"), reduce=F),
    "float64": lambda x, y, w: rf.matmul(rf.cast(x, "float64"), rf.cast(w, "float64"), reduce=F),
}
SELF_ATTENTIONS = {
    "plain": (rf.SelfAttention, {}),
    "narrow_values": (rf.SelfAttention, {"value_dim_total": Dim(6), "proj_dim": None}),
    "rotary": (rf.RotaryPosSelfAttention, {"with_bias": False}),
    "relative": (rf.RelPosSelfAttention, {}),
    "relative_shared": (rf.RelPosSelfAttention, {"separate_pos_emb_per_head": False}),
    "relative_learned": (
        rf.RelPosSelfAttention,
        {
            "learnable_pos_emb": True,
            "learnable_pos_emb_clipping": 2,
            "with_linear_pos": False,
            "with_pos_bias": False,
        },
    ),
}
CAUSAL_ATTENTIONS = {
    "plain": (rf.CausalSelfAttention, {}),
    "rotary": (rf.RotaryPosCausalSelfAttention, {}),
    "relative": (rf.RelPosCausalSelfAttention, {}),
    "relative_learned": (rf.RelPosCausalSelfAttention, {"learnable_pos_emb": True}),
}


def build(kind, options, *dims):
    defaults = {"proj_dim": F, "key_dim_total": F, "value_dim_total": F, "num_heads": 2}
    return BATCH.randomize(kind(*dims or [F], **defaults | options))


def in_order(x):
    """The batch comes first, and the static dims last."""
    return x.copy_transpose(sorted(x.dims, key=lambda dim: (dim != B, dim.is_static())))


@pytest.mark.parametrize("name", PRODUCTS)
def test_matmul(name, target):
    BATCH.check(PRODUCTS[name], target)


def test_matmul_over_ragged_dims(target):
    x = BATCH.values["x"].numpy() * BATCH.valid([B, T, F])
    results = BATCH.run(lambda x, **_: [rf.matmul(x, x, reduce=d) for d in (T, [B, T])], target)
    assert_close(results["0"], np.einsum("btf,btf->bf", x, x))
    assert_close(results["1"], np.einsum("btf,btf->f", x, x))


@pytest.mark.parametrize("out_dim", [F, G], ids=["square", "narrow"])
def test_linear(out_dim, target):
    model = BATCH.randomize(rf.Sequential(rf.Linear(F, F), rf.Linear(F, out_dim, with_bias=False)))
    BATCH.check(lambda x, **_: model(x), target, model=model)


def test_a_square_embedding(target):
    model = BATCH.randomize(rf.Embedding(F, F))
    BATCH.check(lambda x, **_: model(rf.reduce_argmax(x, axis=F)), target, model=model)


def test_dot_attention(target):
    def function(x, y, w):
        values = rf.matmul(y, w, reduce=F)
        several = rf.combine_bc(x, "*", w)
        return [
            in_order(result)
            for result in (
                rf.dot_attention(x, y, values, key_dim=F, axis=S, scale=0.3),
                rf.dot_attention(x, x, x, key_dim=F, axis=T),
                rf.dot_attention(x, x, x, key_dim=F, axis=T, causal_query_spatial_dim=T),
                rf.dot_attention(rf.gather(x, indices=0, axis=T), y, y, key_dim=F, axis=S),
                rf.dot_attention(several.copy_transpose([B, G, T, F]), y, y, key_dim=F, axis=S),
            )
        ]

    BATCH.check_alone(function, target)


@pytest.mark.parametrize("name", SELF_ATTENTIONS)
def test_self_attention(name, target):
    model = build(*SELF_ATTENTIONS[name])
    BATCH.check_alone(lambda x, **_: in_order(model(x, axis=T)), target, model=model)


@pytest.mark.parametrize("name", ["plain", "rotary", "relative"])
def test_self_attention_along_a_static_dim(name, target):
    model = build(*SELF_ATTENTIONS[name])
    BATCH.check(lambda w, **_: model(w, axis=G), target, model=model)


def test_cross_attention(target):
    model = build(rf.CrossAttention, {}, F, F)

    def function(x, y, **_):
        return in_order(model(x, model.transform_encoder(y, axis=S)))

    BATCH.check_alone(function, target, model=model)


@pytest.mark.parametrize("name", CAUSAL_ATTENTIONS)
def test_causal_attention(name, target):
    model = build(*CAUSAL_ATTENTIONS[name])
    BATCH.check_alone(lambda x, **_: in_order(model(x, axis=T)[0]), target, model=model)


@pytest.mark.parametrize("name", ["plain", "rotary", "relative"])
def test_queries_in_padding_see_keys_in_padding(name, target):
    model = build(*CAUSAL_ATTENTIONS[name])

    def function(x, **_):
        return rf.reduce_sum(model(x, axis=T)[0], axis=T, use_mask=False)

    with remarks_on(__file__, target):
        BATCH.check(function, target, padding="as given", model=model)


@pytest.mark.parametrize("name", CAUSAL_ATTENTIONS)
def test_causal_attention_after_a_prefix(name, target):
    model = build(*CAUSAL_ATTENTIONS[name])

    def function(x, y, **_):
        _, state = model(y, axis=S, state=model.default_initial_state(batch_dims=[B]))
        chunk, state = model(x, axis=T, state=state)
        if name == "relative":  # RETURNN takes no step after prefixes of several lengths.
            return in_order(chunk)
        step, _ = model(rf.gather(x, indices=0, axis=T), axis=single_step_dim, state=state)
        return [in_order(chunk), in_order(step)]

    BATCH.check_alone(function, target, model=model)


@pytest.mark.parametrize("capacity", [None, 4])
@pytest.mark.parametrize("name", ["plain", "rotary", "relative"])
def test_steps_give_what_the_whole_sequence_does(name, capacity, target):
    model = build(*CAUSAL_ATTENTIONS[name])

    def function(w, **_):
        state, steps = model.default_initial_state(batch_dims=[], capacity=capacity), []
        for frame in rf.unstack(w, axis=G):
            step, state = model(frame, axis=single_step_dim, state=state)
            steps.append(step)
        return rf.stack(steps, out_dim=G)[0]

    expected = BATCH.eager(lambda w, **_: model(w, axis=G)[0], model=model)
    assert_close(BATCH.run(function, target, model=model)["output"], expected["output"])


@pytest.mark.parametrize("kind", [rf.RelPosSelfAttention, rf.RelPosCausalSelfAttention])
def test_layers_share_their_dims(kind):
    """Only then do they share kernels."""
    model = build(kind, {})

    def count_bound_dims(layers):
        def function(x, **_):
            for _ in range(layers):
                x = model(x, axis=T)
                x = x[0] if isinstance(x, tuple) else x
            return x

        return BATCH.compile(function, "interpreter", model=model).text.count("rf.bind_dim")

    assert count_bound_dims(3) == count_bound_dims(1)
