"""Products in bf16 and int8, against PyTorch in float64 on operands that are rounded here."""

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.frontend.encoder.conformer import ConformerEncoderLayer
from returnn.tensor import Dim

import rf_mlir
from harness import GPU, Batch

both_precisions = pytest.mark.parametrize("precision", ["bf16", "int8"])
compiled_targets = pytest.mark.parametrize("target", ["cpu", GPU])


def rounded(x):
    return x.to(torch.bfloat16).double()


def quantized_rows(x):
    """254 steps from the least to the largest element of the last axis, with one of them at 0."""
    x = x.double()
    step = (x.amax(-1, True).clamp(min=0) - x.amin(-1, True).clamp(max=0)) / 254
    return torch.where(step > 0, (x / step).round() * step, 0)


def quantized_columns(w):
    step = w.double().abs().amax(-2, True) / 127
    return torch.where(step > 0, (w / step).round() * step, 0)


def product(x, w, precision):
    if precision == "bf16":
        return rounded(x) @ rounded(w)
    return quantized_rows(x) @ quantized_columns(w)


def masked(batch, key):
    return batch.values[key] * torch.tensor(batch.valid(batch.extern_data[key].dims))


def assert_near(actual, expected, tolerance=1e-5, outliers=0.02):
    """An element halfway between two steps may round either way, and so moves a few results."""
    errors = (actual - expected).abs() / expected.abs().max().clamp(min=1e-30)
    assert (errors > tolerance).double().mean() <= outliers
    assert errors.max() < 5e-3


def sequences(lengths, depth):
    batch = Batch(len(lengths))
    time, features = batch.dynamic("time", lengths), Dim(depth, name="features")
    batch.add("x", [batch.batch, time, features])
    return batch, time, features


def weights_of(model):
    return [parameter.raw_tensor.detach() for parameter in model.parameters()]


@both_precisions
@pytest.mark.parametrize(
    ("target", "lengths", "depth", "width"),
    [
        ("interpreter", [3, 0, 2], 33, 6),
        ("cpu", [1], 35, 5),
        ("cpu", [250, 0, 1, 170], 2200, 130),
        ("cpu", [3, 2], 17_002, 47),
        (GPU, [19, 0, 2], 77, 41),
    ],
)
def test_a_linear_layer(target, lengths, depth, width, precision):
    batch, time, features = sequences(lengths, depth)
    model = batch.randomize(rf.Linear(features, Dim(width, name="out")))
    w, bias = weights_of(model)
    valid = torch.tensor(batch.valid([batch.batch, time]))[..., None]
    expected = (product(masked(batch, "x"), w, precision) + bias) * valid
    actual = batch.run(lambda x: model(x), target, model=model, precision=precision)["output"]
    assert actual.dtype == torch.float32
    assert_near(actual, expected, outliers=0.02 + 0.3 * (depth > 2000))


@both_precisions
@pytest.mark.parametrize("order", ["dw", "wd"])
def test_weights_that_are_inputs(order, precision):
    batch, _, features = sequences([40, 0, 9], 1301)
    out = Dim(70, name="out")
    batch.add("w", [{"d": features, "w": out}[letter] for letter in order])
    w = batch.values["w"] if order == "dw" else batch.values["w"].T
    actual = batch.run(lambda x, w: rf.matmul(x, w, reduce=features), "cpu", precision=precision)
    assert_near(actual["output"], product(masked(batch, "x"), w, precision), outliers=0.1)


@compiled_targets
@pytest.mark.parametrize("lengths", [[7, 0, 12], [701, 0, 650]])
def test_a_sum_over_frames(lengths, target):
    batch, time, _ = sequences(lengths, 21)
    batch.add("y", [batch.batch, time, Dim(18, name="out")])
    function = lambda x, y: rf.matmul(x, y, reduce=[batch.batch, time])  # noqa: E731
    x, y = (masked(batch, key).flatten(0, 1) for key in "xy")
    assert_near(batch.run(function, target, precision="bf16")["output"], product(x.T, y, "bf16"))


@both_precisions
@pytest.mark.parametrize(("target", "channels"), [("cpu", 12), ("cpu", 11), (GPU, 12)])
def test_a_convolution(target, channels, precision):
    batch, time, features = sequences([30, 0, 7], channels)
    model = batch.randomize(rf.Conv1d(features, Dim(64, name="out"), 3, padding="same"))
    filters, bias = weights_of(model)
    windows = torch.nn.functional.pad(masked(batch, "x"), (0, 0, 1, 1)).unfold(1, 3, 1).flatten(2)
    valid = torch.tensor(batch.valid([batch.batch, time]))[..., None]
    expected = (product(windows, filters.flatten(1).T, precision) + bias) * valid

    def function(x):
        y, _ = model(x, in_spatial_dim=time)
        return y.copy_transpose([batch.batch, time, model.out_dim])

    assert_near(batch.run(function, target, model=model, precision=precision)["output"], expected)


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    ("target", "lengths"), [("interpreter", [5, 2]), ("cpu", [301, 0, 1, 38]), (GPU, [71, 0, 4])]
)
def test_attention(target, lengths, is_causal):
    batch, time, features = sequences(lengths, 19)
    batch.add("v", [batch.batch, time, Dim(13, name="values")])
    batch.values["x"] /= 4
    if is_causal:  # No earlier query may see it.
        batch.values["v"][0, -1] = torch.nan

    def function(x, v):
        counts = rf.range_over_dim(time) + 1 if is_causal else time.get_size_tensor()
        keys = Dim(counts, name="keys")
        k, v = (rf.replace_dim(y, in_dim=time, out_dim=keys)[0] for y in (x, v))
        weights = rf.softmax(rf.matmul(x, k, reduce=features), axis=keys)
        return rf.matmul(weights, v, reduce=keys, use_mask=False)

    actual = batch.run(function, target, precision="bf16")["output"]
    for row, length in enumerate(lengths):
        length -= is_causal and row == 0
        x, v = (rounded(batch.values[key][row, :length]) for key in "xv")
        expected = torch.nn.functional.scaled_dot_product_attention(
            x, x, v, is_causal=is_causal, scale=1
        )
        # The kernels round each weight.
        torch.testing.assert_close(actual[row, :length].double(), expected, rtol=0, atol=0.02)
        assert length < 5 or (actual[row, :length] - expected).abs().mean() < 0.002


@both_precisions
def test_a_sequence_has_the_same_bits_in_any_batch_on_any_threads(precision):
    batch, time, features = sequences([61, 0, 230, 5], 64)
    batch.values["x"][2] *= 1000
    model = batch.randomize(ConformerEncoderLayer(features, ff_dim=Dim(96, name="ff"), num_heads=2))
    function = lambda x: model(x, spatial_dim=time)  # noqa: E731
    runs = [
        batch.compile(function, "cpu", model=model, precision=precision, threads=n) for n in (1, 3)
    ]
    together = runs[0](batch.raw("poisoned"))["output"]
    exact = batch.eager(function, model=model)["output"]
    assert 1e-4 < (together - exact).norm() / exact.norm() < 2e-2
    for row, length in [(0, 61), (3, 5)]:
        alone = runs[1](batch.sequence(row).raw())["output"]
        assert torch.equal(alone[0], together[row, :length])


def test_rows_of_any_range_in_int8():
    batch, _, features = sequences([7], 32)
    model = batch.randomize(rf.Linear(features, Dim(8, name="out"), with_bias=False))
    model.weight.raw_tensor.data[:, 0] = 0
    x = batch.values["x"][0]
    x[0], x[1], x[2] = 0, x[1].abs() + 5, -x[2].abs()
    x[3], x[4] = x[3] * 1e-30, x[4] * 2e37
    x[5, 3], x[6, 9] = torch.nan, torch.inf
    actual = batch.run(lambda x: model(x), "cpu", model=model, precision="int8")["output"][0]
    for row, expected in zip(actual, product(x[:5], *weights_of(model), "int8"), strict=False):
        assert_near(row, expected)
    assert actual[5:].isnan().all()


@both_precisions
def test_features_of_audio_few_columns_and_float64_keep_their_bits(precision):
    batch = Batch(2)
    samples, features = batch.dynamic("samples", [900, 700]), Dim(32, name="features")
    batch.add("audio", [batch.batch, samples])
    batch.add("x", [batch.batch, samples, features], dtype="float64")
    batch.add("w", [features, Dim(8, name="out")], dtype="float64")
    model = batch.randomize(rf.Linear(features, Dim(3, name="few")))

    def function(audio, x, w):
        mel, _ = rf.audio.log_mel_filterbank_from_raw(
            audio, in_spatial_dim=samples, out_dim=Dim(20, name="mel"), sampling_rate=16_000
        )
        return [mel, rf.matmul(x, w, reduce=features), model(rf.cast(x, "float32"))]

    results = [
        batch.run(function, "cpu", model=model, precision=choice) for choice in (precision, "f32")
    ]
    torch.testing.assert_close(*results, rtol=0, atol=0)


@both_precisions
def test_weights_in_a_loop(precision):
    batch, time, features = sequences([9, 0, 4], 40)
    model = batch.randomize(rf.LSTM(features, Dim(32, name="out")))

    def function(x):
        state = model.default_initial_state(batch_dims=[batch.batch])
        return model(x, state=state, spatial_dim=time)[0]

    exact = batch.run(function, "interpreter", model=model)["output"]
    expected, actual = (
        batch.run(function, target, model=model, precision=precision)["output"]
        for target in ("interpreter", "cpu")
    )
    assert 1e-4 < (expected - exact).norm() / exact.norm() < 2e-2
    assert_near(actual, expected, outliers=0.2)


def test_a_gpu_says_that_int8_gains_nothing():
    batch, _, features = sequences([2], 32)
    model = rf.Linear(features, Dim(8, name="out"))
    with pytest.warns(rf_mlir.CompilerWarning, match="int8 will not be faster there"):
        run = batch.compile(lambda x: model(x), GPU, model=model, precision="int8")
    assert np.isfinite(run(batch.numpy())["output"]).all()
