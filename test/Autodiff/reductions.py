"""The gradients of the ops that combine elements along dims, against finite differences."""
# RUN: %python %s

from gradient_cases import Cases
from rf_text import listed, without

p = Cases()
B, T, S, N, F = p.batch, p.time, p.source, p.nested, p.static(3)
x, nested, pairs = p.data(B, T, F), p.data(B, T, N), p.data(B, T, S)
# Its padding depends on the bias, which so gets a gradient from there.
biased = p.step(f"combine add {p.data(B, T, F, is_stored=True)}, {p.data(F)}", x.dims)


def reduce(mode, source, over, flag=""):
    p.case(f"reduce {mode} {source} over {listed(over)} {flag}", without(source.dims, over))


def reductions():
    for mode in ["sum", "mean", "max", "min", "maxnum", "logsumexp", "logmeanexp"]:
        reduce(mode, x, [T])
    for mode in ["mean", "max", "logmeanexp"]:
        reduce(mode, x, [B])
        reduce(mode, nested, [T, N])
        reduce(mode, biased, [T], "unmasked")
    reduce("mean", x, [B, T])
    reduce("mean", pairs, [T, S])
    reduce("mean", nested, [T])
    reduce("logsumexp", nested, [B])
    reduce("logsumexp", x, [])


def moments():
    for source, over, rest in [
        (x, [F], ""),
        (x, [B, T], f"correction {p.constant(1)}"),
        # The lengths 0 and 1 have no variance, and must not spoil the gradient.
        (x, [T], f"correction {p.between(1.1, 1.9, F)}"),
        (biased, [T], "unmasked"),
    ]:
        text = f"moments {source} over {listed(over)} {rest}"
        mean, variance = p.steps(2, text, without(source.dims, over))
        p.case(f"combine add {mean}, {variance}", mean.dims)
    p.results += p.steps(2, f"moments {x} over {listed([B])}", [T, F])


def softmaxes():
    for log in ["", "log"]:
        p.case(f"softmax {log} {x} over {listed([T])}", x.dims)
        p.case(f"softmax {log} {nested} over {listed([B, N])}", nested.dims)
        p.case(f"softmax {log} {biased} over {listed([T])} unmasked", x.dims)


def running_sums():
    for source, over in [(x, T), (x, F), (x, B), (nested, N), (nested, T), (p.data(T), T)]:
        p.case(f"cumsum {source} over {listed([over])}", source.dims)
    reduce("sum", p.step(f"cumsum {biased} over {listed([T])}", x.dims), [T], "unmasked")


reductions()
moments()
softmaxes()
running_sums()
if __name__ == "__main__":
    p.check()
