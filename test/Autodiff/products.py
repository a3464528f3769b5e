"""The gradients of matmuls and of attention, against finite differences."""
# RUN: %python %s

from gradient_cases import Cases
from references import along
from rf_text import listed, union, without

p = Cases()
B, T, S, N = p.batch, p.time, p.source, p.nested
H, D, V = p.static(2), p.static(5), p.static(7)
x, queries = p.data(B, T, D), p.data(B, T, H, D)


def matmul(lhs, rhs, over, add=p.case):
    return add(f"matmul {lhs}, {rhs} over {listed(over)}", without(union(lhs.dims, rhs.dims), over))


def matmuls():
    matmul(x, p.data(D, V), [D])
    matmul(queries, p.data(V, H, D), [H, D])
    matmul(x, p.data(B, S, D), [D])
    matmul(x, p.data(B, T, V), [T])
    matmul(x, p.data(B, T, V), [B, T])
    matmul(x, p.data(B, V), [B])
    matmul(x, p.data(T, V), [T])
    matmul(p.data(B, T, N), p.data(N, V), [N])
    matmul(x, x, [D])
    matmul(x, p.data(V), [])


def attend(scores, values, keys):
    weights = p.step(f"softmax {scores} over {listed([keys])}", scores.dims)
    return matmul(weights, values, [keys])


def renamed(keys):
    """Keys and values of self-attention."""
    sources = p.data(B, T, H, D), p.data(B, T, H, V)
    return [p.step(f"slice {s} {along([T], [keys])}", [B, keys, *s.dims[2:]]) for s in sources]


def cross_attention():
    scores = matmul(queries, p.data(B, S, H, D), [D], p.step)
    scaled = p.step(f"combine mul {scores}, {p.data()}", scores.dims)
    attend(scaled, p.data(B, S, H, V), S)
    p.case(f"attention {p.data(B, T, H)}, {x} over {listed([T])}", [B, H, D])
    operands = f"{scores}, {p.data(B, S, H, V)}, {p.data(B, T, S)}"
    p.case(f"attention {operands} over {listed([S])}", [B, T, H, V])


def causal_attention():
    keys = p.bind(p.step(f"combine add {p.positions(T)}, {p.constant(1)}", [T], "i32"))
    k, v = renamed(keys)
    attend(matmul(queries, k, [D], p.step), v, keys)


def relative_attention():
    keys, distances = p.derive("mul", T, 1, "keys"), p.static(9)
    k, v = renamed(keys)
    offsets = p.step(f"combine sub {p.positions(keys)}, {p.positions(T)}", [T, keys], "i32")
    offsets = p.step(f"combine add {offsets}, {p.constant(4)}", offsets.dims, "i32")
    content = matmul(queries, k, [D], p.step)
    table = matmul(queries, p.data(distances, H, D), [D], p.step)
    shifted = p.step(f"gather {table} at {offsets} along {listed([distances])} clip", content.dims)
    attend(p.step(f"combine add {content}, {shifted}", content.dims), v, keys)


def masked_attention():
    """A mask of -inf that leaves each query its first key, and weights with a second reader."""
    scores = matmul(x, p.data(B, S, D), [D], p.step)
    allowed = p.step(f"compare less_equal {p.positions(S)}, {p.positions(T)}", [S, T], "i1")
    lowest = p.step(f"activation log {p.constant(0.0)}", [])
    scores = p.step(f"where {allowed}, {scores}, {lowest}", scores.dims)
    attend(scores, p.data(B, S, V), S)
    weights = p.step(f"softmax {scores} over {listed([S])}", scores.dims)
    mixed = matmul(weights, p.data(B, S), [S], p.step)
    p.case(f"combine mul {mixed}, {weights}", weights.dims)


matmuls()
cross_attention()
causal_attention()
relative_attention()
masked_attention()
if __name__ == "__main__":
    p.check()
