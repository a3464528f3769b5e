"""The gradients of the window ops, against finite differences."""
# RUN: %python %s

from gradient_cases import Cases
from references import along
from rf_text import listed

p = Cases()
B, T, F, C = p.batch, p.time, p.static(4), p.static(6)
x, image = p.data(B, T, C), p.data(B, T, F, C)
biased = p.step(f"combine add {p.data(B, T, C, is_stored=True)}, {p.data(C)}", x.dims)


def slide(source, sizes, strides, dilations, padding):
    """The dims of the windows along all but the batch and the channels, and their text."""
    axes = source.dims[1:-1]
    into = [
        p.resized(dim, 2 * padding[i] - (sizes[i] - 1) * dilations[i] if padding else 0, strides[i])
        for i, dim in enumerate(axes)
    ]
    ends = f"padding {padding}" if padding else "same"
    ends += " unmasked" * (source is biased)
    return into, along(axes, into), f"strides {strides} dilations {dilations} {ends}"


def window(source, sizes, *settings, fill=""):
    (into, axes, sliding), taps = slide(source, sizes, *settings), [p.static(n) for n in sizes]
    p.case(f"window {source} {axes} taps {listed(taps)} {sliding} {fill}", [B, *into, *taps, C])


def conv(source, outputs, sizes, *settings, groups=1):
    (into, axes, sliding), taps = slide(source, sizes, *settings), [p.static(n) for n in sizes]
    channels = source.dims[-1]
    is_plain = groups == 1 and outputs is not channels
    inputs = channels if is_plain else p.static(channels.size // groups)
    text = f"{axes} taps {listed(taps)} channels {listed([channels, inputs])} {sliding}"
    p.case(f"conv {source}, {p.data(outputs, inputs, *taps)} {text}", [B, *into, outputs])


def transposed(source, sizes, strides, padding):
    axes, taps, outputs = source.dims[1:-1], [p.static(n) for n in sizes], p.static(5)
    into = [
        p.resized(p.derive("mul", dim, stride, "spread"), size - stride - 2 * left)
        for dim, size, stride, left in zip(axes, sizes, strides, padding, strict=True)
    ]
    text = (
        f"{along(axes, into)} taps {listed(taps)} channels {listed([C, C])} strides {strides} "
        f"dilations {[1] * len(axes)} padding {padding}"
    )
    p.case(f"conv transposed {source}, {p.data(C, outputs, *taps)} {text}", [B, *into, outputs])


def pool(mode, source, sizes, *settings):
    into, axes, sliding = slide(source, sizes, *settings)
    p.case(f"pool {mode} {source} {axes} sizes {sizes} {sliding}", [B, *into, C])


def stft():
    audio, into, bins = p.data(B, T), p.resized(T, -4, 2), p.static(5)
    text = f"bins {listed([bins])} step 2 fft_length 8 window_length 5 window_offset 1"
    p.results += p.steps(2, f"stft {audio} {along([T], [into])} {text}", [B, into, bins])


window(x, [3], [2], [2], [1], fill=f"fill {p.data(B, C)}")
window(biased, [4], [3], [1], None)
conv(x, p.static(7), [3], [2], [1], [0])
conv(x, C, [3], [1], [2], [2])
conv(x, p.static(4), [2], [3], [1], [1], groups=2)
conv(x, C, [5], [1], [1], [2], groups=6)
conv(image, p.static(5), [3, 2], [2, 1], [1, 2], [1, 1])
conv(biased, p.static(2), [3], [2], [1], None)
# With many channels and no stride, the source's gradient is a convolution.
conv(p.data(B, T, F, p.static(16)), p.static(3), [3, 2], [1, 1], [2, 1], [1, 0])
conv(p.data(B, T, p.static(32)), p.static(4), [4], [1], [1], None, groups=2)
transposed(x, [5], [2], [1])
transposed(image, [2, 3], [2, 1], [0, 0])
for mode in ["max", "avg"]:
    pool(mode, image, [3, 2], [2, 2], [1, 1], [1, 0])
    pool(mode, biased, [3], [1], [2], None)
stft()
if __name__ == "__main__":
    p.check()
