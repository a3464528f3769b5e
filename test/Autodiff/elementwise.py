"""The gradients of the elementwise ops, and of those that copy, against finite differences."""
# RUN: %python %s

from gradient_cases import Cases
from rf_text import bound

p = Cases()
B, T, S, F = p.batch, p.time, p.source, p.static(3)
x, y, positive = p.data(B, T, F), p.data(F, T, B), p.between(0.3, 2, B, T, F)
row, number = p.data(F), p.data()


def activations():
    anywhere = "exp expm1 square abs tanh sigmoid log_sigmoid sin cos ceil floor round relu elu"
    for kind in [*anywhere.split(), "selu", "silu", "gelu", "neg"]:
        p.case(f"activation {kind} {x}", x.dims)
    for kind in ["log", "log1p", "sqrt", "rsqrt", "reciprocal"]:
        p.case(f"activation {kind} {positive}", x.dims)
    p.case(f"activation exp_nonpositive {p.between(-3, -0.1, B, T, F)}", x.dims)


def combinations():
    for kind in ["add", "sub", "mul", "maximum", "minimum", "squared_difference", "logaddexp"]:
        p.case(f"combine {kind} {x}, {y}", x.dims)
    for kind in ["truediv", "floordiv", "mod"]:
        p.case(f"combine {kind} {x}, {positive}", x.dims)
    p.case(f"combine pow {positive}, {x}", x.dims)
    p.case(f"combine pow {x}, {p.constant(3.0)}", x.dims)
    p.case(f"combine mul {x}, {x}", x.dims)


def broadcasts():
    p.case(f"combine add {x}, {row}", x.dims)
    p.case(f"combine truediv {number}, {positive}", x.dims)
    p.case(f"combine maximum {p.data(B)}, {x}", x.dims)
    # Without the batch, time ends at its extent.
    p.case(f"combine mul {x}, {p.data(T, F)}", x.dims)
    p.case(f"combine logaddexp {p.data(B, T)}, {p.data(B, S)}", [B, T, S])
    p.case(f"combine mul {p.data(T)}, {p.data(B)}", [B, T])
    p.case(f"combine mul {p.data(B, T, p.nested)}, {p.data(B, p.nested)}", [B, T, p.nested])
    p.case(f"combine mul {x}, {p.positions(T)}", x.dims)


def choices():
    p.case(f"where {p.mask(B, T)}, {x}, {row}", x.dims)
    p.case(f"where {p.mask(B, T, F)}, {number}, {p.positions(F)}", x.dims)
    is_less = p.step(f"compare less {x}, {y}", x.dims, "i1")
    p.case(f"where {is_less}, {x}, {p.step(f'activation exp {y}', y.dims)}", x.dims)
    # Some limits cross.
    p.case(f"clip {x}, {p.between(-1, 0.2, B, T)}, {p.between(-0.2, 1, F)}", x.dims)


def copies():
    p.case(f"cast {x}", y.dims)
    p.case(f"transpose {x}", y.dims)
    p.case(f"expand_dims {row} by {bound([B, T])}", x.dims)
    p.case(f"expand_dims {p.data(T)} by {bound([B, p.nested])}", [B, T, p.nested])
    p.case(f"watch {x}", x.dims)


def random_numbers():
    first, second, key = p.between(-1, 0, F), p.between(1, 2, B, T), p.constant(7, "i64")
    for kind, limits in [("uniform", ""), ("normal", ""), ("normal", "within [-1.0, 2.0]")]:
        p.case(f"random {kind}({first}, {second}) {limits} key {key} over {bound(x.dims)}", x.dims)


activations()
combinations()
broadcasts()
choices()
copies()
random_numbers()
if __name__ == "__main__":
    p.check()
