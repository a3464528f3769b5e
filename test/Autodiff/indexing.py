"""The gradients of gathers, scatters and selections, against finite differences."""
# RUN: %python %s

from gradient_cases import Cases
from references import along
from rf_text import bound, joined, listed, union, without

p = Cases()
B, T, S, N, F, V = p.batch, p.time, p.source, p.nested, p.static(3), p.static(4)
x, labels = p.data(B, T, F), p.indices([B, T], [V])
biased = p.step(f"combine add {p.data(B, T, F, is_stored=True)}, {p.data(F)}", x.dims)


def gather(source, indices, axes, bounds="checked"):
    dims = union(without(source.dims, axes), *(tensor.dims for tensor in indices))
    p.case(f"gather {source} at {joined(indices)} along {listed(axes)} {bounds}", dims)


def gathers():
    frames, wild = p.indices([B, S], [T]), p.indices([B, S], [T], beyond=3)
    gather(p.data(V, F), [labels], [V])
    gather(p.data(B, T, V), [labels], [V], "in_bounds")
    gather(x, [frames], [T])
    gather(x, [wild], [T], "clip")
    gather(x, [wild], [T], "unchecked")
    gather(biased, [wild], [T], "unmasked")
    gather(x, [p.indices([V], [T], beyond=1)], [T], "clip")
    gather(x, [p.indices([B, T], [T])], [T])
    gather(p.data(T, F), [frames], [T])
    gather(x, [p.indices([B], [B])], [B])
    gather(x, [p.indices([V], [B])], [B], "unchecked")
    gather(x, [p.indices([V], [B]), p.indices([F], [T])], [B, T], "clip")
    gather(p.data(B, T, N), [frames], [T])
    gather(x, [p.constant(1)], [F])


def scatter(mode, source, indices, over, into, rest=""):
    dims = [*without(union(source.dims, indices.dims), over), *into]
    text = f"scatter {mode} {source} at {indices} over {listed(over)} into {bound(into)} {rest}"
    p.case(text, dims)


def scatters():
    fill, cells = p.data(V), p.indices([B, T], [V, F], beyond=2)
    for mode in ["sum", "mean", "max", "min", "logsumexp", "logmeanexp"]:
        scatter(mode, x, labels, [T], [V], f"fill {fill}" * (mode != "min"))
    for mode in ["mean", "max", "logmeanexp"]:
        scatter(mode, p.data(B, T), cells, [B, T], [V, F], "unchecked")
        # An index past the length names a bucket that does not exist.
        scatter(mode, x, p.indices([B, T], [S]), [T], [S])
        scatter(mode, biased, labels, [T], [V], "unmasked")
    scatter("mean", x, p.indices([T], [V]), [T], [V])
    scatter("logsumexp", p.data(B, F), labels, [T], [V])
    scatter("sum", x, p.indices([B], [V]), [B], [V])
    scatter("mean", x, p.indices([B], [B]), [B], [B])


def sorts():
    for flag, axes, into in [("", [T], T), ("descending", [T, F], V), ("descending", [B], V)]:
        text = f"sort {flag} {x} {along(axes, [into])}"
        p.results.append(p.steps(1 + len(axes), text, [*without(x.dims, axes), into])[0])


def masked_moves():
    mask = p.mask(B, T)
    for axes in [[T], [B, T]]:
        kept = without(mask.dims, axes)
        into = p.bind(p.step(f"reduce sum {mask} over {listed(axes)}", kept, "i64"))
        chosen = p.case(f"masked_select {x} where {mask} {along(axes, [into])}", [*kept, into, F])
        backup = f"backup {p.data(B, F)}" if kept else ""
        text = f"{chosen} where {mask} along {listed([into])} into {listed(axes)} {backup}"
        p.case(f"masked_scatter {text}", x.dims)
    p.case(f"masked_select {x} where {mask} {along([T], [V])}", [B, V, F])
    # There is room for more elements than the source has.
    p.case(f"masked_select {x} where {p.mask(B, F)} {along([F], [V])}", [B, T, V])


gathers()
scatters()
sorts()
masked_moves()
if __name__ == "__main__":
    p.check()
