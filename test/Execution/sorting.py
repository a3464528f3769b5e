"""Sorts, searches and masked moves give what NumPy gives for each sequence alone."""
# RUN: %python %s

import numpy as np

from references import Program, along
from rf_text import Tensor, joined, listed, without

p = Program()
B, T, S = p.batch, p.time, p.ragged("source", [2, 300, 0, 64, 131])
H, K, V = p.static(3), p.static(5), p.static(700)


def with_ties(dims, dtype="f32"):
    """Floats also get both zeros, both infinities and NaN of both signs."""
    x = p.data(dims, dtype)
    values = p.arrays[x.name]
    if dtype == "i1":
        values[...] = p.random.random(values.shape) < 0.3
    elif "f" in dtype:
        values[...] = np.round(values) if dtype == "bf16" else np.round(values * 8) / 8
        for special in [-0.0, np.inf, -np.inf, np.nan, -np.nan]:
            values[p.random.random(values.shape) < 0.001] = special
    return x


def sort(x, over, into, is_descending):
    dims = (*without(x.dims, over), into)
    results = [Tensor(p.fresh("v"), dims, dtype) for dtype in [x.dtype] + ["i64"] * len(over)]
    p.lines.append(
        f"{joined(results)} = rf.sort {'descending' * is_descending} {x} {along(over, [into])}"
        f" : {x.type} -> {joined(result.type for result in results)}"
    )
    return results


def best(a, count, is_descending):
    """The first values of a whole array, and their positions along each axis."""
    ranks = np.unique(a.ravel(), return_inverse=True)[1]
    order = np.argsort(-ranks if is_descending else ranks, kind="stable")[:count]
    limits = (-np.inf, np.inf) if a.dtype.kind == "f" else (False, True)
    if a.dtype.kind in "iu":
        limits = np.iinfo(a.dtype).min, np.iinfo(a.dtype).max
    rest = (0, count - len(order))
    positions = np.unravel_index(order, a.shape) if a.size else [order] * a.ndim
    values = np.pad(a.ravel()[order], rest, constant_values=limits[not is_descending])
    return values, *(np.pad(position, rest) for position in positions)


def check_sort(x, into, is_descending):
    for i, result in enumerate(sort(x, x.dims[1:], into, is_descending)):
        p.expect_alone(result, lambda a, i=i: best(a, into.size or len(a), is_descending)[i], x)


def sorts():
    for number, dtype in enumerate(["f32", "f64", "f16", "bf16", "i1", "ui8", "i8", "i32", "i64"]):
        check_sort(with_ties([B, S], dtype), K, is_descending=number % 2 == 0)
    check_sort(with_ties([B, S]), S, is_descending=False)
    check_sort(with_ties([B, S], "i1"), S, is_descending=False)
    check_sort(with_ties([B, T, V]), K, is_descending=True)
    nothing, _ = sort(with_ties([B, S]), [S], p.static(0), is_descending=True)
    p.expect(nothing, np.zeros((5, 0)))
    rising = p.data([B, H, V])
    p.arrays[rising.name][...] = np.arange(3 * 700).reshape(3, 700)
    check_sort(rising, K, is_descending=True)

    x = with_ties([B, S, H])
    values, _ = sort(x, [S], K, is_descending=True)
    p.expect_alone(values, lambda a: [best(column, 5, True)[0] for column in a.T], x)
    x = with_ties([B, T, K])
    values, _ = sort(x, [K], H, is_descending=False)
    p.expect_alone(values, lambda a: np.sort(a)[:, :3], x)

    # The sequences that reach a frame differ from frame to frame.
    x = p.data([B, T], "i32")
    cells = [(t, b) for t in range(20) for b in range(5) if t < p.lengths[T][b]]
    cells.sort(key=lambda cell: p.arrays[x.name][cell[::-1]])
    _, frames, sequences = sort(x, [T, B], K, is_descending=False)
    p.expect(frames, [t for t, _ in cells[:5]])
    p.expect(sequences, [b for _, b in cells[:5]])


def searches():
    for dtype, side in [("f32", "left"), ("f32", "right"), ("i8", "right")]:
        x, wanted = with_ties([B, S], dtype), with_ties([B, T, V], dtype)
        ascending, _ = sort(x, [S], S, is_descending=False)
        text = f"search_sorted {'right' * (side == 'right')} {wanted} in {ascending} along [{S}]"
        places = p.op(text, [wanted, ascending], wanted.dims, "i32")
        p.expect_alone(places, lambda a, b, s=side: np.searchsorted(np.sort(a), b, s), x, wanted)


def masked_moves():
    x, mask, backup = p.data([B, T, K, H]), with_ties([B, T, K], "i1"), p.data([B, T, K, H])
    counts = p.op(f"reduce sum {mask} over {listed([T, K])}", [mask], [B], "i64")
    N = p.declare("selected", per=[B])
    p.lines.append(f"{N.value} = rf.bind_dim {counts} : {counts.type} -> {N.type}")
    chosen = p.op(
        f"masked_select {x} where {mask} {along([T, K], [N])}", [x, mask], [B, N, H], "f32"
    )
    p.expect_alone(chosen, lambda a, m: a[m], x, mask)
    text = f"masked_scatter {chosen} where {mask} along [{N}] into {listed([T, K])} backup {backup}"
    merged = p.op(text, [chosen, mask, backup], x.dims, "f32")
    p.expect_alone(merged, lambda a, m, b: np.where(m[..., None], a, b), x, mask, backup)

    lengths = np.array(p.lengths[T])[:, None, None]
    valid = p.arrays[mask.name] & (np.arange(20)[:, None] < lengths)
    expected = np.zeros((700, 3))
    expected[: valid.sum()] = p.arrays[x.name].swapaxes(0, 1)[valid.swapaxes(0, 1)]
    chosen = p.op(
        f"masked_select {x} where {mask} {along([T, B, K], [V])}", [x, mask], [V, H], "f32"
    )
    p.expect(chosen, expected)
    text = f"masked_scatter {chosen} where {mask} along [{V}] into {listed([T, B, K])}"
    p.expect(
        p.op(text, [chosen, mask], x.dims, "f32"), np.where(valid[..., None], p.arrays[x.name], 0)
    )


sorts()
searches()
masked_moves()
p.check()
