"""The shape ops give what NumPy gives for each sequence, or if unmasked for the padded batch."""
# RUN: %python %s

import numpy as np

from references import Program, along
from rf_text import joined, listed

p = Program()
B, T, S, F = p.batch, p.time, p.ragged("source", [2, 9, 0, 0, 4]), p.static(6)
x, y, stored = p.data([B, T, F]), p.data([B, S, F]), p.data([B, T, F], has_nan=False)
padded, lengths = p.arrays[stored.name], np.array(p.lengths[T])


def reshapes():
    two, three, merged = p.static(2), p.static(3), p.derive("mul", T, F, "merged")
    split = p.op(f"reshape {x} {along([F], [two, three])}", [x], [B, T, two, three], "f32")
    p.expect_alone(split, lambda a: a.reshape(-1, 2, 3), x)
    swapped = p.op(f"reshape {split} {along([three, two], [F])}", [split], x.dims, "f32")
    p.expect_alone(swapped, lambda a: a.reshape(-1, 2, 3).swapaxes(1, 2).reshape(-1, 6), x)
    flat = p.op(f"reshape {x} {along([T, F], [merged])} unmasked", [x], [B, merged], "f32")
    p.expect_alone(flat, np.ravel, x)
    pairs = p.resized(T, 0, 2)
    paired = p.op(f"reshape {x} {along([T], [pairs, two])}", [x], [B, pairs, two, F], "f32")
    p.expect_alone(paired, lambda a: np.pad(a, [(0, len(a) % 2), (0, 0)]).reshape(-1, 2, 6), x)
    rows = p.static(padded.shape[0] * padded.shape[1])
    text = f"reshape {stored} {along([B, T], [rows])} unmasked"
    p.expect(p.op(text, [stored], [rows, F], "f32"), padded.reshape(-1, 6))


def slices():
    rest, two = p.resized(T, -2, 3), p.constant(2)
    text = f"slice {x} {along([T], [rest])} start {two} step 3 unmasked"
    p.expect_alone(p.op(text, [x, two], [B, rest, F], "f32"), lambda a: a[2::3], x)
    size, one = p.size(T), p.constant(1)
    last = p.op(f"combine sub {size}, {one}", [size, one], [B], "i32")
    text = f"slice {x} {along([T], [T])} start {last} step -1"
    p.expect_alone(p.op(text, [x, last], x.dims, "f32"), lambda a: a[::-1], x)
    four = p.static(4)
    first = p.op(f"slice {x} {along([T], [four])}", [x], [B, four, F], "f32")
    p.expect_alone(first, lambda a: np.pad(a, [(0, 4), (0, 0)])[:4], x)
    text = f"slice {stored} {along([T], [four])} unmasked"
    p.expect(p.op(text, [stored], [B, four, F], "f32"), padded[:, :4])


def pad(mode, source, into, left, fill=None, flag=""):
    amounts = [p.constant(amount) for amount in left]
    text = f"pad {mode} {source} {along([T, F], into)} left {joined(amounts)}"
    types = joined(tensor.type for tensor in [source, *amounts])
    if fill:
        text, types = f"{text} fill {fill}", f"{types} fill {fill.type}"
    return p.statement(1, f"{text} {flag} : {types}", [B, *into], "f32")[0]


def pads():
    into, widths = [p.resized(T, 7), p.static(7)], [(3, 4), (0, 1)]
    for mode, name in [("replicate", "edge"), ("reflect", "reflect"), ("circular", "wrap")]:

        def reference(a, name=name):
            return np.pad(a, widths, name if len(a) else "constant")

        p.expect_alone(pad(mode, x, into, [3, 0]), reference, x)
    fill = p.constant(2.5, "f32")
    filled = pad("constant", x, into, [3, 0], fill)
    p.expect_alone(filled, lambda a: np.pad(a, widths, constant_values=2.5), x)
    shifted = pad("constant", x, [T, F], [-2, 0], fill)
    p.expect_alone(shifted, lambda a: np.concatenate([a, np.full((2, 6), 2.5)])[2:], x)
    whole = np.pad(padded, [(0, 0), *widths], constant_values=2.5)
    p.expect_padded(pad("constant", stored, into, [3, 0], fill, "unmasked"), whole, lengths + 7)


def joins():
    both, bias = p.derive("add", T, S, "both"), p.data([p.static(2)])
    result = p.op(f"concat {x}, {y} {along([T, S], [both])}", [x, y], [B, both, F], "f32")
    p.expect_alone(result, lambda a, b: np.concatenate([a, b]), x, y)
    eight = p.static(8)
    text = f"concat {x}, {bias} {along([F, *bias.dims], [eight])} unmasked"
    result = p.op(text, [x, bias], [B, T, eight], "f32")
    p.expect_alone(result, lambda a, b: np.hstack([a, np.tile(b, (len(a), 1))]), x, bias)
    twice = p.static(2 * padded.shape[1])
    text = f"concat {stored}, {stored} {along([T, T], [twice])} unmasked"
    p.expect(p.op(text, [stored, stored], [B, twice, F], "f32"), np.hstack([padded, padded]))
    three, row = p.static(3), p.data([F])
    sources = [x, row, stored]
    text = f"stack {joined(sources)} into {listed([three])}"
    result = p.op(text, sources, [B, three, T, F], "f32")
    p.expect_alone(result, lambda *arrays: np.stack(np.broadcast_arrays(*arrays)), *sources)


reshapes()
slices()
pads()
joins()
p.check()
