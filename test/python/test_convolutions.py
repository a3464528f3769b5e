"""Convolution, pooling and the STFT."""

import numpy as np
import pytest
import returnn.frontend as rf
import torch
from returnn.tensor import Dim

from harness import Batch, assert_close, behavior_version, remarks_on

BATCH = Batch(3)
B, T = BATCH.batch, BATCH.dynamic("time", [10, 5, 7])
H, C, OUT = Dim(5, name="height"), Dim(4, name="channels"), Dim(6, name="out")
BATCH.add("x", [B, T, C])
BATCH.add("image", [B, T, H, C])

CONVOLUTIONS = {
    "same": lambda: rf.Conv1d(C, OUT, 3, padding="same"),
    "same_even_square": lambda: rf.Conv1d(C, C, 4, padding="same", with_bias=False),
    "valid": lambda: rf.Conv1d(C, OUT, 3, padding="valid"),
    "amount": lambda: rf.Conv1d(C, OUT, 2, padding=2),
    "pointwise": lambda: rf.Conv1d(C, OUT, 1, padding="valid", strides=2),
    "strided": lambda: rf.Conv1d(C, OUT, 3, padding="same", strides=2),
    "strided_even": lambda: rf.Conv1d(C, OUT, 4, padding="same", strides=3),
    "strided_valid": lambda: rf.Conv1d(C, OUT, 4, padding="valid", strides=2),
    "dilated": lambda: rf.Conv1d(C, OUT, 3, padding="valid", dilation_rate=2),
    "dilated_same": lambda: rf.Conv1d(C, OUT, 2, padding="same", dilation_rate=3),
    "dilated_strided": lambda: rf.Conv1d(C, OUT, 3, padding="same", dilation_rate=2, strides=2),
    "grouped": lambda: rf.Conv1d(C, OUT, 3, padding="same", groups=2),
    "depthwise": lambda: rf.Conv1d(C, C, 8, padding="same", groups=4),
    "depthwise_doubling": lambda: rf.Conv1d(C, 2 * C, 3, padding="same", groups=4),
    "2d": lambda: rf.Conv2d(C, OUT, (3, 2), padding="valid"),
    "2d_strided": lambda: rf.Conv2d(C, C, (3, 3), padding="same", strides=(2, 1)),
    "2d_grouped": lambda: rf.Conv2d(C, OUT, (2, 3), padding="same", strides=2, groups=2),
    "transposed": lambda: rf.TransposedConv1d(C, OUT, 2, padding="valid"),
    "transposed_overlapping": lambda: rf.TransposedConv1d(C, C, 5, padding="valid", strides=2),
    "transposed_2d": lambda: rf.TransposedConv2d(C, OUT, (3, 2), padding="valid", strides=[2, 1]),
}
POOLS = {
    "valid": {"pool_size": 2},
    "overlapping": {"pool_size": 3, "strides": 2},
    "same": {"pool_size": 3, "strides": 1, "padding": "same"},
    "same_strided": {"pool_size": 3, "strides": 2, "padding": "same"},
    "same_even": {"pool_size": 4, "strides": 2, "padding": "same"},
    "amount": {"pool_size": 3, "padding": 1},
    "2d": {"pool_size": (3, 2), "padding": "same"},
}


def convolution(name):
    model = BATCH.randomize(CONVOLUTIONS[name]())

    def function(x, image):
        if model.nd == 1:
            return model(x, in_spatial_dim=T)[0]
        return model(image, in_spatial_dims=[T, H])[0]

    return function, model


def pooling(name):
    def function(x, image):
        source, dims = (image, [T, H]) if name == "2d" else (x, T)
        modes = ("max", "avg")
        return [rf.pool(source, mode=m, in_spatial_dims=dims, **POOLS[name])[0] for m in modes]

    return function


@pytest.mark.filterwarnings("ignore:Using padding='same' with even kernel")
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution(name, target):
    function, model = convolution(name)
    BATCH.check(function, target, model=model)


@pytest.mark.parametrize("name", POOLS)
def test_pooling(name, target):
    BATCH.check_alone(pooling(name), target)


def test_dilated_max_pooling(target):
    options = {"pool_size": 2, "dilation_rate": 3, "strides": 1, "in_spatial_dim": T}
    BATCH.check(lambda x, **_: rf.max_pool1d(x, **options)[0], target)


def test_dilated_same_padding_of_an_odd_filter(target):
    """RETURNN's own result is too short for its dim."""
    model = BATCH.randomize(rf.Conv1d(C, OUT, 3, padding="same", dilation_rate=2))
    result = BATCH.run(lambda x, **_: model(x, in_spatial_dim=T)[0], target, model=model)
    weights = model.filter.raw_tensor.data, model.bias.raw_tensor.data
    for row, length in enumerate(result["output:size2"]):
        x = BATCH.values["x"][row, :length].T
        expected = torch.nn.functional.conv1d(x, *weights, padding=2, dilation=2)
        assert_close(result["output"][row, :, :length], expected)


@pytest.mark.parametrize(("option", "extra"), [("remove_padding", 0), ("output_padding", 2)])
def test_transposed_convolution_with_another_end(option, extra, target):
    model = BATCH.randomize(
        rf.TransposedConv1d(C, OUT, 3, padding="valid", strides=2, **{option: 1})
    )

    def function(x, **_):
        return model(x, in_spatial_dim=T, out_spatial_dim=T * 2 + extra)[0]

    BATCH.check(function, target, model=model)


@pytest.mark.parametrize(
    ("version", "name"),
    [
        (22, "same"),
        (22, "strided_even"),
        (22, "2d_strided"),
        (22, "transposed_overlapping"),
        (23, "strided"),
    ],
)
def test_convolution_at_an_old_version(version, name, target):
    function, model = convolution(name)
    with behavior_version(version), remarks_on(__file__, target):
        BATCH.check(function, target, padding="as given", model=model)


@pytest.mark.parametrize("name", ["same", "same_strided", "same_even", "2d"])
def test_pooling_at_an_old_version(name, target):
    with behavior_version(22), remarks_on(__file__, target):
        BATCH.check(pooling(name), target, padding="as given")


def test_valid_windows_read_no_padding_at_an_old_version(target):
    function, model = convolution("strided_valid")
    with behavior_version(22):
        BATCH.check(function, target, model=model)
        BATCH.check(pooling("overlapping"), target)


@pytest.mark.parametrize("name", ["same", "strided_even", "transposed_overlapping"])
def test_reading_the_padding_of_a_masked_result(name, target):
    convolve, model = convolution(name)

    def function(**inputs):
        results = convolve(**inputs), pooling("same")(**inputs)[0]
        return [rf.reduce_sum(y, axis=y.dims[-1], use_mask=False) for y in results]

    with remarks_on(__file__, target):
        BATCH.check(function, target, model=model)


def audio(lengths):
    batch = Batch(len(lengths))
    samples = batch.dynamic("samples", lengths)
    batch.add("x", [batch.batch, samples])
    return batch, samples


@pytest.mark.parametrize(
    "options",
    [
        {"frame_length": 8},
        {"frame_length": 7, "window_enforce_even": False},
        {"frame_length": 5, "fft_length": 8},
        {"frame_length": 6, "fft_length": 16, "align_window_left": False},
    ],
    ids=str,
)
def test_stft(options, target):
    batch, samples = audio([30, 4, 17])

    def function(x):
        spectrum, _, _ = rf.stft(x, in_spatial_dim=samples, frame_step=3, **options)
        return [rf.abs(spectrum), rf.complex_as_real(spectrum)[0]]

    batch.check(function, target)


def test_log_mel_features(target):
    batch, samples = audio([200, 90, 141])
    options = {"in_spatial_dim": samples, "out_dim": Dim(5, name="mel"), "sampling_rate": 2000}
    batch.check_alone(
        lambda x: rf.audio.log_mel_filterbank_from_raw(x, **options)[0], target, tolerance=1e-4
    )


def test_complex_tensors_from_real_ones(target):
    batch, pair, feature = Batch(), Dim(2, name="pair"), Dim(3, name="feature")
    x = batch.add("x", [pair, feature])

    def function(x):
        z = rf.real_as_complex(x, pair_dim=pair)
        swapped = rf.make_complex(*reversed(rf.unstack(x, axis=pair)))
        return [rf.abs(z), rf.complex_as_real(swapped)[0]]

    results = batch.run(function, target)
    assert_close(results["0"], np.hypot(*x))
    assert_close(results["1"], x[::-1].T.copy())
