"""The window ops give what PyTorch gives for each sequence, or if unmasked for the padded batch."""
# RUN: %python %s

import numpy as np
import torch
from torch.nn import functional

from references import Program, along
from rf_text import listed

p = Program()
B, T, F, C = p.batch, p.time, p.static(5), p.static(6)
x, image, stored = p.data([B, T, C]), p.data([B, T, F, C]), p.data([B, T, C], has_nan=False)
padded, lengths = p.arrays[stored.name], np.array(p.lengths[T])


def on_channels_first(function, a):
    """Applies a PyTorch function to one sequence whose channels come last."""
    return function(torch.tensor(a).movedim(-1, 0)[None])[0].movedim(0, -1).numpy()


def windows():
    into, taps, fill = p.resized(T, -1, 2), p.static(3), p.constant(-1.0, "f32")
    text = f"window {x} {along([T], [into])} taps {listed([taps])} strides [2] dilations [2]"
    result = p.op(f"{text} padding [1] fill {fill}", [x, fill], [B, into, taps, C], "f32")

    def reference(a):
        wide = np.pad(a, [(1, 4), (0, 0)], constant_values=-1)
        return np.reshape([wide[i : i + 5 : 2] for i in range(0, len(a) - 1, 2)], (-1, 3, 6))

    p.expect_alone(result, reference, x)


def conv(source, into, outputs, sizes, strides, dilations, padding, groups=1, flags=("", "")):
    """Gives the result and the filter, which has the layout of PyTorch's."""
    taps = [p.static(size) for size in sizes]
    inputs = C if groups == 1 and outputs is not C else p.static(C.size // groups)
    weights = p.data([inputs, outputs, *taps] if flags[0] else [outputs, inputs, *taps])
    text = (
        f"conv {flags[0]} {source}, {weights} {along(source.dims[1:-1], into)} "
        f"taps {listed(taps)} channels {listed([C, inputs])} strides {strides} "
        f"dilations {dilations} {f'padding {padding}' if padding else 'same'} {flags[1]}"
    )
    result = p.op(text, [source, weights], [B, *into, outputs], "f32")
    return result, torch.tensor(p.arrays[weights.name])


def convolution(source, outputs, sizes, strides, dilations, padding, groups=1):
    spans = [(size - 1) * dilation for size, dilation in zip(sizes, dilations, strict=True)]
    into = [
        p.resized(dim, 2 * left - span, stride)
        for dim, left, span, stride in zip(source.dims[1:-1], padding, spans, strides, strict=True)
    ]
    result, weights = conv(source, into, outputs, sizes, strides, dilations, padding, groups)
    function = [functional.conv1d, functional.conv2d][len(sizes) - 1]

    def reference(a):
        # PyTorch refuses a sequence that is too short, so this one is longer and is cut again.
        wide = np.concatenate([a, np.zeros((spans[0] + 1, *a.shape[1:]), a.dtype)])
        settings = None, strides, padding, dilations, groups
        whole = on_channels_first(lambda t: function(t, weights, *settings), wide)
        return whole[: max(-(-(len(a) + 2 * padding[0] - spans[0]) // strides[0]), 0)]

    p.expect_alone(result, reference, source)


def transposed(source, sizes, strides):
    into = [
        p.resized(p.derive("mul", dim, stride, "spread"), size - stride)
        for dim, size, stride in zip(source.dims[1:-1], sizes, strides, strict=True)
    ]
    settings = sizes, strides, [1] * len(sizes), [0] * len(sizes)
    result, weights = conv(source, into, p.static(4), *settings, flags=("transposed", ""))
    function = [functional.conv_transpose1d, functional.conv_transpose2d][len(sizes) - 1]

    def reference(a):
        wide = np.concatenate([a, np.zeros((1, *a.shape[1:]), a.dtype)])
        return on_channels_first(lambda t: function(t, weights, None, strides), wide)[: -strides[0]]

    p.expect_alone(result, reference, source)


def old_behavior():
    """An unmasked convolution whose windows start by the extent, and statistics of its padding."""
    into, outputs = p.resized(T, 0, 2), p.static(2)
    result, weights = conv(stored, [into], outputs, [3], [2], [1], None, flags=("", "unmasked"))
    wide = functional.pad(torch.tensor(padded).transpose(1, 2), [0, 1])
    whole = functional.conv1d(wide, weights, stride=2).transpose(1, 2).numpy()
    p.expect_padded(result, whole, -(-lengths // 2))

    into = p.resized(T, -2)
    result, weights = conv(stored, [into], outputs, [3], [1], [1], [0], flags=("", "unmasked"))
    whole = functional.conv1d(torch.tensor(padded).transpose(1, 2), weights).numpy()
    text = f"reduce mean {result} over {listed([B, into])} unmasked"
    p.expect(p.op(text, [result], [outputs], "f32"), whole.mean((0, 2)))


def pools():
    into = [p.resized(T, 0, 2), p.static(2)]
    text = f"{along([T, F], into)} sizes [3, 2] strides [2, 2] dilations [1, 1] padding [1, 0]"
    for mode, function in [
        ("max", lambda t: functional.max_pool2d(t, [3, 2], 2, [1, 0])),
        ("avg", lambda t: functional.avg_pool2d(t, [3, 2], 2, [1, 0], count_include_pad=False)),
    ]:

        def reference(a, function=function):
            return on_channels_first(function, a) if len(a) else a[:, :2]

        result = p.op(f"pool {mode} {image} {text}", [image], [B, *into, C], "f32")
        p.expect_alone(result, reference, image)
    text = f"pool avg {stored} {along([T], [T])} sizes [3] strides [1] dilations [1] same unmasked"
    rows = torch.tensor(padded).transpose(1, 2)
    whole = functional.avg_pool1d(rows, 3, 1, 1, count_include_pad=False).transpose(1, 2).numpy()
    p.expect_padded(p.op(text, [stored], stored.dims, "f32"), whole, lengths)


def stft(length, offset):
    audio, into, bins = p.data([B, T]), p.resized(T, 1 - length, 2), p.static(5)
    text = (
        f"stft {audio} {along([T], [into])} bins {listed([bins])} step 2 fft_length 8 "
        f"window_length {length} window_offset {offset} : {audio.type}"
    )
    window = functional.pad(torch.hann_window(length), [offset, 8 - length - offset])

    def reference(a):
        wide = torch.tensor(np.pad(a, (0, 8)))
        whole = torch.stft(wide, 8, 2, window=window, center=False, return_complex=True)
        return whole.T.numpy()[: max(len(a) + 2 - length, 0) // 2]

    real, imag = p.statement(2, text, [B, into, bins], "f32")
    p.expect_alone(real, lambda a: reference(a).real, audio)
    p.expect_alone(imag, lambda a: reference(a).imag, audio)


windows()
convolution(x, p.static(17), [3], [2], [1], [0])
convolution(x, C, [3], [1], [2], [2])
convolution(x, p.static(4), [4], [1], [1], [2], groups=2)
convolution(x, p.static(3), [2], [3], [1], [1], groups=3)
convolution(x, C, [5], [1], [1], [2], groups=6)
convolution(image, p.static(4), [3, 2], [2, 1], [1, 2], [1, 1])
transposed(x, [5], [2])
transposed(image, [2, 3], [2, 1])
old_behavior()
pools()
stft(8, 0)
stft(4, 2)
stft(5, 1)
stft(1, 3)
p.check()
