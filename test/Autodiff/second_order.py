"""The gradients of gradients, against finite differences of the first ones."""
# RUN: %python %s

from gradient_cases import Cases
from references import along
from rf_text import bound, listed

p = Cases()
B, T, F, V = p.batch, p.time, p.static(3), p.static(4)
x, weights, labels = p.data(B, T, F), p.data(F, V), p.indices([B, T], [V])


def twice(text, dims, source=x):
    """The square makes the gradient of a linear op depend on its source."""
    y = p.step(f"activation square {p.step(text, dims)}", dims)
    p.results += p.gradient(y, source)


for kind in ["gelu", "silu", "log_sigmoid", "elu"]:
    twice(f"activation {kind} {x}", x.dims)
twice(f"combine logaddexp {x}, {p.data(F)}", x.dims)
twice(f"reduce logsumexp {x} over {listed([T])}", [B, F])
twice(f"reduce max {x} over {listed([B])}", [T, F])
twice(f"softmax log {x} over {listed([T])}", x.dims)
twice(f"cumsum {x} over {listed([T])}", x.dims)
twice(f"matmul {x}, {weights} over {listed([F])}", [B, T, V], weights)
twice(f"attention {x}, {p.data(B, T, V)} over {listed([T])}", [B, F, V])
twice(f"gather {weights} at {labels} along {listed([V])}", x.dims, weights)
twice(f"scatter mean {x} at {labels} over {listed([T])} into {bound([V])}", [B, V, F])
half, taps = p.resized(T, 0, 2), p.static(3)
sliding = f"taps {listed([taps])} channels {listed([F, F])} strides [2] dilations [1] padding [1]"
twice(f"conv {x}, {p.data(V, F, taps)} {along([T], [half])} {sliding}", [B, half, V])
p.results += p.gradient(p.steps(2, f"moments {x} over {listed([B, T])}", [F])[1], x)

# With respect to an intermediate tensor, and three times.
watched = p.step(f"watch {p.step(f'activation sin {x}', x.dims)}", x.dims)
twice(f"combine mul {watched}, {x}", x.dims, watched)
p.results += p.gradient(p.gradient(p.step(f"activation tanh {x}", x.dims), x)[0], x)
if __name__ == "__main__":
    p.check()
