"""Matmul, attention and cumsum give what NumPy gives for each sequence alone."""
# RUN: %python %s

import numpy as np

from references import Program, along
from rf_text import listed

p = Program()
B, T, S = p.batch, p.time, p.ragged("source", [2, 70, 0, 3, 17])
F, G, H = p.static(19), p.static(67), p.static(2)


def product(name, lhs, rhs, over, dims):
    return p.op(f"{name} {lhs}, {rhs} over {listed(over)}", [lhs, rhs], dims, lhs.dtype)


def matmuls():
    for dtype in ["f32", "f64", "f16", "i8"]:
        x, w = p.data([B, T, F], dtype), p.data([G, F], dtype)
        p.expect_alone(product("matmul", x, w, [F], [B, T, G]), lambda a, b: a @ b.T, x, w)
    x, y, z = p.data([B, T, H, F]), p.data([B, S, H, F]), p.data([B, T, G])
    result = product("matmul", x, y, [F], [B, H, T, S])
    p.expect_alone(result, lambda a, b: np.einsum("thf,shf->hts", a, b), x, y)
    result = product("matmul", x, z, [T], [B, H, F, G])
    p.expect_alone(result, lambda a, b: np.einsum("thf,tg->hfg", a, b), x, z)
    total = np.nansum(p.arrays[z.name] ** 2, (0, 1))
    p.expect(product("matmul", z, z, [B, T], [G]), total)


def matmuls_with_wider_sums():
    for left, right, total in [("bf16", "bf16", "f32"), ("ui8", "i8", "i32")]:
        for columns in (G, H):  # Two columns are too few for tiles.
            x, w = p.data([B, T, F], left), p.data([columns, F], right)
            for operand in (x, w):  # Small integers, which bf16 holds exactly.
                p.arrays[operand.name] = p.arrays[operand.name] // 1
            result = p.op(f"matmul {x}, {w} over {listed([F])}", [x, w], [B, T, columns], total)
            p.expect_alone(result, lambda a, b: a.astype(float) @ b.T.astype(float), x, w)


def attend(q, k, v, is_causal, factors=1.0):
    scores = np.einsum("thf,shf->hts", q, k).astype(np.float64)
    weights = np.tril(np.exp(scores)) if is_causal else np.exp(scores)
    return np.einsum("hts,shg->thg", weights / weights.sum(-1, keepdims=True) * factors, v)


def attentions():
    q, k, v = p.data([B, T, H, F]), p.data([B, S, H, F]), p.data([B, S, H, G])
    result = product("attention", product("matmul", q, k, [F], [B, H, T, S]), v, [S], [B, T, H, G])
    p.expect_alone(result, lambda *arrays: attend(*arrays, is_causal=False), q, k, v)
    scores, factors = product("matmul", q, k, [F], [B, H, T, S]), p.data([B, T, S])
    text = f"attention {scores}, {v}, {factors} over {listed([S])}"
    result = p.op(text, [scores, v, factors], [B, T, H, G], "f32")
    p.expect_alone(result, lambda a, b, c, f: attend(a, b, c, False, f), q, k, v, factors)

    history, position, one = p.declare("history", per=[T]), p.iota(T), p.constant(1)
    counts = p.op(f"combine add {position}, {one}", [position, one], [T], "i32")
    p.lines.append(f"{history.value} = rf.bind_dim {counts} : {counts.type} -> {history.type}")
    x = p.data([B, T, H, F])
    keys = p.op(f"slice {x} {along([T], [history])} unmasked", [x], [B, history, H, F], "f32")
    scores = product("matmul", q, keys, [F], [B, H, T, history])
    result = product("attention", scores, keys, [history], q.dims)
    p.expect_alone(result, lambda a, b: attend(a, b, b, is_causal=True), q, x)


def attentions_to_values_with_lengths_of_their_own():
    """The softmax runs over all scores, and only the sum ends with the values."""
    values = p.data([B, T])
    for keys, dims, formula in [(T, [B], "t,bt->b"), (B, [T], "b,bt->t")]:
        scores = p.data([keys], has_nan=False)
        weights, terms = np.exp(p.arrays[scores.name]), np.nan_to_num(p.arrays[values.name])
        expected = np.einsum(formula, weights / weights.sum(), terms)
        p.expect(product("attention", scores, values, [keys], dims), expected)


def cumsum(x, dim):
    return p.op(f"cumsum {x} over {listed([dim])}", [], x.dims, x.dtype)


def cumsums():
    for dtype, wide in [("f32", np.float64), ("f16", np.float64), ("i8", np.int8)]:
        x = p.data([B, S, H], dtype)
        p.expect_alone(cumsum(x, S), lambda a, wide=wide: np.cumsum(a, 0, wide), x)
    long = p.data([B, p.static(3000)], "i64")
    p.expect_alone(cumsum(long, long.dims[1]), np.cumsum, long)
    x = p.data([B, T])
    p.expect_padded(cumsum(x, B), np.nancumsum(p.arrays[x.name], 0), p.lengths[T])
    stored = p.data([B, T], has_nan=False)
    sums = cumsum(stored, T)
    highest = p.op(f"reduce max {sums} over {listed([T])} unmasked", [sums], [B], "f32")
    p.expect(highest, np.cumsum(p.arrays[stored.name], 1).max(1))


matmuls()
matmuls_with_wider_sums()
attentions()
attentions_to_values_with_lengths_of_their_own()
cumsums()
p.check()
