"""The gradients of loops and branches, against finite differences."""
# RUN: %python %s

from loop_cases import LoopCases
from rf_text import Tensor, bound, listed

p = LoopCases()
B, T, S, F, H, V = p.batch, p.time, p.source, p.static(3), p.static(16), p.static(4)
x, state, weights = p.data(B, T, F), p.data(B, F), p.between(-0.7, 0.7, F, V)
frames, steps, never = p.extent(T), p.count(5, 0, 2), p.count(0, 0, 0)


def mix(y):
    """A step with weights whose result has the dims of `y`."""
    return p.apply("tanh", p.product(p.apply("sin", p.product(y, weights, F)), weights, V))


def case(function):
    p.results += function()


@case
def recurrence_with_history():
    up, down, none = p.data(F, H), p.between(-0.3, 0.3, H, F), p.static(0)

    def body(step, old, count, history):
        hidden = p.apply("tanh", p.product(old, up, F))
        new = p.apply("tanh", p.apply("add", p.product(hidden, down, H), p.read(x, step, T)))
        active = p.apply("less", step, p.lengths(T))
        element = p.apply("where", active, new, p.constant(0.0))
        return [p.apply("where", active, new, old), *p.push(history, count, element)]

    last, count, history = p.repeat(frames, [state, none, p.data(none, B, F)], body)
    return [last, p.read(history, p.positions(T), count)]


@case
def ended_sequences_with_infinite_slopes():
    positive, factor, scale = p.between(0.5, 2, B, T, F), p.data(F), p.data(V)

    def body(step, old):
        frame = p.apply("sqrt", p.apply("mul", p.read(positive, step, T), p.apply("exp", old)))
        is_early = p.apply("less", step, p.constant(3))
        (logs,) = p.branch(
            is_early, lambda: [p.apply("mul", p.apply("log", frame), factor)], [frame]
        )
        new = p.apply("sin", p.apply("mul", p.product(logs, weights, F), scale))
        new = p.apply("tanh", p.product(new, weights, V))
        return [p.apply("where", p.apply("less", step, p.lengths(T)), new, old)]

    return p.repeat(p.apply("minimum", frames, p.constant(5)), [state], body)


@case
def steps_that_depend_on_data():
    def goes_on(step, y):
        return p.apply("less", p.total(y, F), p.constant(20.0))

    factor = p.between(1.2, 1.6, F)
    return p.loop(goes_on, [p.between(1, 2, F)], lambda _, y: [p.apply("mul", y, factor)])


@case
def no_steps_with_an_infinite_slope():
    def body(_, y):
        return [p.apply("mul", y, p.apply("sqrt", p.apply("sub", state, state)))]

    return p.repeat(never, [state], body)


@case
def invariants_random_numbers_and_checks():
    table, labels = p.data(V, F), p.indices([B, T], [V])
    zero, one = p.constant(0.0), p.constant(1.0)

    def body(step, y, other):
        label = p.step(f"gather {labels} at {step} along [{T}] clip", [B], "i32")
        key = p.step(f"cast {step}", [], "i64")
        noise = p.step(f"random uniform({zero}, {one}) key {key} over {bound([B, F])}", [B, F])
        new = p.apply("mul", p.read(p.apply("exp", table), label, V, "checked"), noise)
        new = p.apply("add", new, p.apply("mul", p.read(x, step, T, "clip"), state))
        return [p.apply("mul", mix(other), new), y]

    return p.repeat(steps, [state, p.apply("cos", state)], body)


@case
def attention_over_a_ragged_cache():
    pair = p.static(2)
    scales = p.data(pair)

    def body(_, y, dim, cache):
        longer, cache = p.push(cache, dim, p.apply("mul", mix(y), scales), pair)
        scores = p.product(cache, y, F)
        return [p.step(f"attention {scores}, {cache} over [{longer}]", [B, F]), longer, cache]

    y, _, cache = p.repeat(steps, [state, S, p.data(B, S, F)], body)
    return [y, cache]


@case
def changing_beam():
    first, table = p.static(1), p.data(V, F)

    def body(step, beam, y):
        wider = p.bind(p.apply("add", p.apply("mod", step, p.constant(3)), p.constant(2)))
        origins = p.apply("mod", p.positions(wider), p.extent(beam))
        embedded = p.read(table, p.positions(wider), V)
        return [wider, p.apply("mul", mix(p.read(y, origins, beam, "checked")), embedded)]

    return p.repeat(steps, [first, p.data(B, first, F)], body)[1:]


@case
def shrinking_sequences():
    def body(_, dim, y):
        shorter = p.resized(dim, -1)
        later = p.read(y, p.apply("add", p.positions(shorter), p.constant(1)), dim)
        return [shorter, p.apply("add", mix(p.read(y, p.positions(shorter), dim)), later)]

    return p.repeat(steps, [T, x], body)[1:]


@case
def branches_and_loops_within_a_loop():
    def body(step, y, dim, array):
        is_even = p.apply("less", p.apply("mod", step, p.constant(2)), p.constant(1))

        def on_even():
            new = p.apply("mul", mix(y), p.read(x, step, T))
            return [new, *p.push(array, dim, new)]

        z, longer, pushed = p.branch(is_even, on_even, [p.apply("sin", y), dim, array])
        inner = p.repeat(step, [z], lambda i, w: [p.apply("add", mix(w), p.read(x, i, T))])
        return [*inner, longer, pushed]

    y, _, array = p.repeat(steps, [state, V, p.data(V, B, F)], body)
    return [y, array]


@case
def gradient_of_a_gradient():
    def body(step, y):
        new = p.apply("mul", mix(y), p.read(x, step, T))
        return [p.apply("where", p.apply("less", step, p.lengths(T)), new, y)]

    return p.gradient(p.repeat(steps, [state], body)[0], weights)


@case
def lstm():
    gates = p.static(64)
    operands = [x, p.data(B, H), p.data(H), p.data(gates, F), p.between(-0.3, 0.3, gates, H)]
    y, h, c = p.renewed([Tensor("", (B, T, H), p.dtype), operands[1], operands[1]])
    p.lines.append(
        f"{y}, {h}, {c} = rf.lstm {', '.join(map(str, operands))} along [{T}] "
        f"channels {listed([F, H])} : {', '.join(z.type for z in operands)} -> {y.type}, {h.type}"
    )
    return [p.apply("mul", y, p.apply("add", h, c))]


@case
def ctc():
    logits, targets = p.data(B, T, V), p.indices([B, S], [F])
    text = f"ctc_loss {logits}, {targets} along {listed([T, S])} classes [{V}] blank 3"
    return [p.step(f"{text} {flags}", [B]) for flags in ["", "no_label_loop max_approx"]]


if __name__ == "__main__":
    p.check()
