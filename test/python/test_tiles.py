"""Sizes that reach each way in which products and attention are cut into tiles and blocks."""

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim

from harness import GPU, Batch

SHORT = [3, 0, 1, 0, 0, 2, 1] * 40


def assert_near(actual, expected):
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=2e-5 * np.abs(expected).max(initial=1)
    )


def zero_padded(batch, key):
    """An input in float64, with 0 in its padding."""
    return batch.values[key].double().numpy() * batch.valid(batch.extern_data[key].dims)


def on_any_threads(batch, function, model=None):
    """The results, which must have the same bits for any number of threads."""
    first, *others = (batch.run(function, "cpu", threads=n, model=model) for n in (1, 2, 7))
    for other in others:
        torch.testing.assert_close(other, first, rtol=0, atol=0, equal_nan=True)
    return first["output"].numpy()


@pytest.mark.parametrize(
    ("lengths", "depth", "width"),
    [
        ([1], 300, 1000),
        ([7], 17, 5),
        ([250, 0, 1, 170], 1100, 130),
        (SHORT, 256, 256),
        ([0, 0], 130, 64),
        ([9, 4], 17_000, 47),
    ],
    ids=["one_row", "narrow", "blocks_of_depth", "many_short", "empty", "very_deep"],
)
def test_two_linear_layers(lengths, depth, width):
    batch = Batch(len(lengths))
    time, features = batch.dynamic("time", lengths), Dim(depth, name="features")
    batch.add("x", [batch.batch, time, features])
    hidden = Dim(width, name="hidden")
    model = batch.randomize(rf.Sequential(rf.Linear(features, hidden), rf.Linear(hidden, features)))
    w1, b1, w2, b2 = (p.raw_tensor.detach().double().numpy() for p in model.parameters())
    x = zero_padded(batch, "x")
    expected = (np.tanh(x @ w1 + b1) @ w2 + b2 + x) * batch.valid([batch.batch, time])[..., None]
    actual = on_any_threads(batch, lambda x: model[1](rf.tanh(model[0](x))) + x, model)
    assert_near(actual, expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "formula",
    [
        "btf,bsf->bts",
        "bft,bfs->bts",
        "bts,bsf->btf",
        "btf,btg->bfg",
        "btf,btg->fg",
        "tbf,fg->gbt",
        "bthf,hfg->bthg",
        "btsh,hg->btsg",
        "btf,fhg->bthg",
        "bhf,fg->bhg",
    ],
)
def test_dims_in_any_role(formula, dtype):
    batch = Batch(3)
    dims = {
        "b": batch.batch,
        "t": batch.dynamic("t", [300, 0, 41]),
        "s": batch.dynamic("s", [19, 5, 270]),
        **{name: Dim(size, name=name) for name, size in {"f": 70, "g": 36, "h": 3}.items()},
    }
    operands, result = formula.split("->")
    for key, axes in zip("xy", operands.split(","), strict=True):
        batch.add(key, [dims[axis] for axis in axes], dtype=dtype)
    over = [dims[axis] for axis in sorted(set(operands) - set(result) - {","})]

    def function(x, y):
        return rf.matmul(x, y, reduce=over).copy_transpose([dims[axis] for axis in result])

    expected = np.einsum(formula, zero_padded(batch, "x"), zero_padded(batch, "y"), optimize=True)
    assert_near(on_any_threads(batch, function), expected)


def test_rows_whose_lengths_vary_over_an_absent_dim_end_at_their_extent():
    batch = Batch(2)
    time, features = batch.dynamic("time", [2, 1]), Dim(20, name="features")
    nested = batch.dynamic("nested", [[1, 9], [4, 0]], over=[batch.batch, time])
    batch.add("lengths", [batch.batch, time, nested])
    batch.add("x", [batch.batch, nested, features])
    model = batch.randomize(rf.Linear(features, Dim(9, name="out")))
    batch.check(lambda lengths, x: model(x), "cpu", model=model)


def test_a_merge_of_time_and_features_reads_a_stored_product():
    batch = Batch(2)
    time, features = batch.dynamic("time", [3, 2]), Dim(20, name="features")
    batch.add("x", [batch.batch, time, features])
    model = batch.randomize(rf.Linear(features, Dim(256, name="out")))
    batch.check(
        lambda x: rf.merge_dims(model(x), dims=[time, model.out_dim])[0], "cpu", model=model
    )


@pytest.mark.parametrize("target", ["cpu", GPU])
def test_rows_that_are_padded_within_a_packed_tensor(target):
    batch = Batch(2)
    time, others = batch.dynamic("time", [3, 2]), batch.dynamic("others", 3, over=[])
    words, features = batch.dynamic("words", [4, 1, 2], over=[others]), Dim(8, name="features")
    batch.add("x", [batch.batch, time, others, words, features])
    model = batch.randomize(rf.Sequential(*(rf.Linear(features, features) for _ in range(2))))
    batch.check(lambda x: model[1](rf.tanh(model[0](x * 2))), target, model=model)


def test_a_depth_whose_inner_dim_is_very_long():
    batch = Batch(7)
    depth = [Dim(2, name="outer"), Dim(20_000, name="inner")]
    x = batch.add("x", [batch.batch, *depth])
    model = rf.Module()
    model.weight = rf.Parameter([*depth, Dim(9, name="out")])
    weight = batch.randomize(model).weight.raw_tensor.detach().double().numpy()
    actual = on_any_threads(batch, lambda x: rf.matmul(x, model.weight, reduce=depth), model)
    assert_near(actual, np.tensordot(x, weight))


def attend(scores, values, is_seen):
    """Over [batch, queries, keys] and [batch, keys, features]. No keys give 0."""
    scores = np.where(is_seen, scores, -np.inf)
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        weights /= weights.sum(-1, keepdims=True)
    return np.where(is_seen, weights, 0) @ values


def attention_inputs(queries, keys=None):
    batch = Batch(len(queries))
    time = batch.dynamic("time", queries)
    source = time if keys is None else batch.dynamic("source", keys)
    depth, width = Dim(20, name="depth"), Dim(70, name="width")
    batch.add("q", [batch.batch, time, depth])
    batch.add("k", [batch.batch, source, depth])
    batch.add("v", [batch.batch, source, width])
    return batch, time, source, depth


def test_blocks_of_keys_with_a_maximum_that_rises_from_minus_infinity():
    batch, time, source, depth = attention_inputs([300, 5, 1, 0], [700, 0, 257, 9])
    ramp = np.where(np.arange(700) < 600, -np.inf, np.arange(700) - 2000.0)
    bias = np.stack([ramp, ramp, np.arange(700) / 9, ramp])
    batch.add("bias", [batch.batch, source], bias)

    def function(q, k, v, bias):
        weights = rf.softmax(rf.matmul(q, k, reduce=depth) + bias, axis=source)
        return rf.matmul(weights, v, reduce=source).copy_transpose([*q.dims[:2], v.dims[2]])

    q, k, v = (zero_padded(batch, key) for key in "qkv")
    is_seen = batch.valid([batch.batch, time, source])
    expected = attend(q @ k.swapaxes(1, 2) + bias[:, None], v, is_seen)
    np.testing.assert_allclose(on_any_threads(batch, function), expected, atol=2e-3, rtol=0)


def test_causal_attention_keeps_a_later_nan_from_earlier_queries():
    batch, time, _, depth = attention_inputs([530, 0, 13, 145])
    q, k, v = (zero_padded(batch, key) for key in "qkv")
    batch.values["v"][0, 301, 3] = batch.values["k"][3, 100, 0] = np.nan

    def function(q, k, v):
        result = rf.dot_attention(q, k, v, key_dim=depth, axis=time, causal_query_spatial_dim=time)
        return result.copy_transpose(v.dims)

    is_seen = batch.valid([batch.batch, time])[..., None] & np.tri(530, dtype=bool)
    expected = attend(q @ k.swapaxes(1, 2) / np.sqrt(20), v, is_seen)
    expected[0, 301:, 3] = expected[3, 100:145] = np.nan
    np.testing.assert_allclose(on_any_threads(batch, function), expected, atol=2e-4, rtol=0)


def test_relative_positions_over_several_blocks_do_not_depend_on_the_batch():
    batch = Batch(3)
    time, features = batch.dynamic("time", [1, 400, 290]), Dim(48, name="features")
    batch.add("x", [batch.batch, time, features])
    sizes = {"key_dim_total": features, "value_dim_total": features, "num_heads": 2}
    model = batch.randomize(rf.RelPosSelfAttention(features, features, **sizes))
    batch.check_alone(lambda x: model(x, axis=time), "cpu", model)


def test_the_workspace_holds_neither_padding_nor_all_scores():
    def workspace(lengths):
        batch = Batch(len(lengths))
        time, features = batch.dynamic("time", lengths), Dim(32, name="features")
        batch.add("x", [batch.batch, time, features])
        sizes = {"key_dim_total": features, "value_dim_total": features, "num_heads": 2}
        model = rf.RelPosSelfAttention(features, features, **sizes)
        run = batch.compile(lambda x: model(x, axis=time), "cpu", model=model, threads=1)
        run(batch.raw())
        return run.workspace_bytes

    alone = workspace([3000])
    assert alone < 3000 * 3000
    assert workspace([3000, *[1] * 30]) < 1.1 * alone


def test_a_costly_bias_and_a_local_window_are_not_stored():
    batch, time, source, depth = attention_inputs([1500], [1500])

    def function(q, k, v):
        distance = rf.abs(rf.combine_bc(rf.range_over_dim(time), "-", rf.range_over_dim(source)))
        scores = rf.matmul(q, k, reduce=depth) - rf.log1p(rf.cast(distance, "float32"))
        weights = rf.softmax(rf.where(distance < 30, scores, -np.inf), axis=source)
        return rf.matmul(weights, v, reduce=source).copy_transpose([*q.dims[:2], v.dims[2]])

    run = batch.compile(function, "cpu", threads=1)
    q, k, v = (zero_padded(batch, key) for key in "qkv")
    distance = np.abs(np.arange(1500)[:, None] - np.arange(1500))
    expected = attend(q @ k.swapaxes(1, 2) - np.log1p(distance), v, distance < 30)
    np.testing.assert_allclose(run(batch.raw())["output"], expected, atol=2e-4, rtol=0)
    assert run.workspace_bytes < 1500 * 1500 / 4


def test_scores_too_small_for_tiles_beside_a_stored_product():
    batch = Batch(2)
    queries, keys, depth = Dim(4, name="queries"), Dim(4, name="keys"), Dim(16, name="depth")
    inner = batch.dynamic("inner", 3, over=[])
    for key, axis in [("q", queries), ("k", keys)]:
        batch.add(key, [batch.batch, axis, depth])
        batch.add(key * 2, [batch.batch, axis, inner])

    def function(q, k, qq, kk):
        scores = rf.matmul(q, k, reduce=depth) + rf.matmul(qq, kk, reduce=inner, use_mask=False)
        return rf.matmul(rf.softmax(rf.tanh(scores), axis=keys), k, reduce=keys)

    batch.check(function, "cpu")
