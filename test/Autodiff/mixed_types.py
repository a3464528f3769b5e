"""The gradients of ops on narrow and mixed floats, against finite differences in f64."""
# RUN: %python %s

from gradient_cases import Cases
from rf_text import listed

p = Cases("f32")
B, T, F, V = p.batch, p.time, p.static(19), p.static(4)
single, double = p.data(B, T, F), p.data(F, dtype="f64")
half, brain = p.data(B, T, F, dtype="f16"), p.data(B, T, F, dtype="bf16")
dims = single.dims

p.case(f"combine mul {single}, {double}", dims, "f64")
p.case(f"combine mul {half}, {brain}", dims, "f32")
p.case(f"combine logaddexp {half}, {p.data(dtype='f64')}", dims, "f16")
p.case(f"where {p.mask(B, T)}, {brain}, {double}", dims, "bf16")
p.case(f"cast {single}", dims, "f16")
p.case(f"cast {brain}", dims, "f64")
p.case(f"activation gelu {half}", dims)
p.case(f"softmax log {brain} over {listed([F])}", dims)
p.case(f"reduce mean {half} over {listed([B, T])}", [F])
p.results += p.steps(2, f"moments {brain} over {listed([F])}", [B, T])[1:]
p.case(f"matmul {half}, {p.data(F, V, dtype='f16')} over {listed([F])}", [B, T, V])
p.case(f"attention {brain}, {p.data(B, T, dtype='bf16')} over {listed([T])}", [B, F])
table, labels = p.data(V, F, dtype="bf16"), p.indices([B, T], [V])
p.case(f"gather {table} at {labels} along {listed([V])}", dims)
if __name__ == "__main__":
    p.check()
