"""The gradients of the shape ops, against finite differences."""
# RUN: %python %s

from gradient_cases import Cases
from references import along
from rf_text import joined, listed

p = Cases()
B, T, S, F, two, three = p.batch, p.time, p.source, p.static(6), p.static(2), p.static(3)
x, y = p.data(B, T, F), p.data(B, S, F)
biased = p.step(f"combine add {p.data(B, T, F, is_stored=True)}, {p.data(F)}", x.dims)


def reshapes():
    split = p.case(f"reshape {x} {along([F], [two, three])}", [B, T, two, three])
    p.case(f"reshape {split} {along([three, two], [F])}", x.dims)
    merged, pairs = p.derive("mul", T, F, "merged"), p.resized(T, 0, 2)
    p.case(f"reshape {x} {along([T, F], [merged])} unmasked", [B, merged])
    p.case(f"reshape {x} {along([T], [pairs, two])}", [B, pairs, two, F])
    rows = p.static(40)
    p.case(f"reshape {x} {along([B, T], [rows])}", [rows, F])
    p.case(f"reshape {biased} {along([B, T], [rows])} unmasked", [rows, F])


def slices():
    rest, four = p.resized(T, -2, 3), p.static(4)
    p.case(f"slice {x} {along([T], [rest])} start {p.constant(2)} step 3", [B, rest, F])
    last = p.step(f"combine sub {p.known(p.size(T))}, {p.constant(1)}", [B], "i32")
    p.case(f"slice {x} {along([T], [T])} start {last} step -1", x.dims)
    p.case(f"slice {x} {along([T], [S])} start {p.indices([B], [F], beyond=2)}", y.dims)
    p.case(f"slice {x} {along([T], [S])} start {p.constant(1)} step 0", y.dims)
    p.case(f"slice {x} {along([F], [two])} start {p.constant(3)}", [B, T, two])
    p.case(f"slice {x} {along([B], [two])} start {p.constant(1)}", [two, T, F])
    p.case(f"slice {biased} {along([T], [four])} unmasked", [B, four, F])


def pads():
    into, left = [p.resized(T, 7), p.static(7)], joined([p.constant(3), p.constant(0)])
    for mode in ["replicate", "reflect", "circular"]:
        p.case(f"pad {mode} {x} {along([T, F], into)} left {left}", [B, *into])
    text = f"{along([T, F], into)} left {left} fill {p.data(B)}"
    p.case(f"pad constant {x} {text}", [B, *into])
    p.case(f"pad constant {biased} {text} unmasked", [B, *into])
    p.case(f"pad replicate {biased} {along([T, F], into)} left {left} unmasked", [B, *into])
    p.case(f"pad constant {x} {along([T], [T])} left {p.indices([B], [two], beyond=2)}", x.dims)


def joins():
    both, eight = p.derive("add", T, S, "both"), p.static(8)
    p.case(f"concat {x}, {y} {along([T, S], [both])}", [B, both, F])
    p.case(f"concat {p.data(T)}, {y} {along([T, S], [both])}", [B, both, F])
    p.case(f"concat {biased}, {y} {along([T, S], [T])} unmasked", x.dims)
    p.case(f"concat {x}, {p.data(two)} {along([F, two], [eight])}", [B, T, eight])
    p.case(f"stack {x}, {p.data(F)}, {x} into {listed([three])}", [B, three, T, F])


reshapes()
slices()
pads()
joins()
if __name__ == "__main__":
    p.check()
