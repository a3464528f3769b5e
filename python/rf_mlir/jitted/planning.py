"""Traces a call until the trace holds for as many other calls as it can.

A static dim that no module owns starts as a run-time size, as beams and caches change from step to
step. Feature dims and global dims start static, which is faster, and follow once they change. A
dim stays static if Python reads its size, or if the function fails without it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from .._core import Source
from ..errors import CompileError
from .attempt import Attempt, Plan
from .autograd import Runner
from .call import Call
from .derivations import Evaluation, Given, find_aliases, uses


@dataclass
class History:
    """What the earlier traces under one key have shown. Dims are places in `Call.given`."""

    first_sizes: list[int | None]
    changed: set[int] = field(default_factory=set)
    needed: set[int] = field(default_factory=set)


def compile_call(
    call: Call, history: History, compile_: Callable[[Attempt, Source], Runner]
) -> tuple[Attempt, Runner]:
    sizes = [dim.size for dim in call.given]
    statics = {place for place, size in enumerate(sizes) if size is not None}
    history.changed |= {place for place in statics if sizes[place] != history.first_sizes[place]}
    # The hash of such a dim follows from its size, so dicts and sets would lose it.
    history.needed |= {place for place in statics if call.given[place].auto_generated}
    static = _with_equals(call, (_steady_dims(call) & statics) - history.changed | history.needed)
    attempt, source = _trace_generally(call, static, statics, history)
    try:
        return attempt, compile_(attempt, source)
    except CompileError:
        if not attempt.sizes.relaxed:
            raise
    attempt, source = _trace(call, statics, set())
    return attempt, compile_(attempt, source)


def _trace_generally(
    call: Call, static: set[int], statics: set[int], history: History
) -> tuple[Attempt, Source]:
    """Keeps the dims in `static`, and those of all `statics` without which the trace fails."""
    try:
        return _trace(call, static, history.needed)
    except Exception:
        if static == statics:
            raise
    # Errors of the function itself come from here, with the dims as the caller has them.
    best, needed = _trace(call, statics, set()), statics
    for place in sorted(statics - static):
        fewer = needed - _with_equals(call, [place])
        if fewer not in (needed, static):
            with suppress(Exception):
                best = _trace(call, fewer, set())
                needed = best[0].plan.static
    history.needed |= needed - static
    return best


def _steady_dims(call: Call) -> set[int]:
    features = {id(tensor.feature_dim) for tensor in call.tensors} | call.global_dims
    return {p for p, dim in enumerate(call.given) if id(dim) in features or dim.is_feature_dim()}


def _with_equals(call: Call, places: Iterable[int]) -> set[int]:
    dims = {call.given[place] for place in places}
    return {place for place, dim in enumerate(call.given) if dim in dims}


def _trace(call: Call, static: set[int], read: set[int]) -> tuple[Attempt, Source]:
    """Traces again for as long as that corrects an assumption. Adds to `read`."""
    plan = Plan(set(static))
    while True:
        attempt = Attempt(call, plan)
        try:
            source = attempt.trace()
        except Exception:
            if _learn(attempt, read):
                continue
            if plan.fixes_counters or not attempt.context.tape.names:
                raise
            plan.fixes_conditions, plan.fixes_counters = True, plan.fixes_conditions
        else:
            if not _learn(attempt, read):
                return attempt, source


def _learn(attempt: Attempt, read: set[int]) -> bool:
    call, plan, classes = attempt.call, attempt.plan, attempt.arithmetic.classes
    evaluation = Evaluation(call.given)
    aliases = find_aliases(classes, evaluation, call)
    static = attempt.sizes.read | attempt.sizes.empty
    read |= attempt.sizes.read
    for expression in classes:
        dim = evaluation.evaluate(expression)
        # A given dim may be derived from those of a module, as in `2 * model.dim`.
        if not uses(expression, Given) and dim in call.given and dim.is_static():
            static.add(call.given.index(dim))
    static = _with_equals(call, static) - plan.static
    rebound = attempt.rebound - plan.rebound
    aliases = {derived: alias for derived, alias in aliases.items() if derived not in plan.aliases}
    plan.static |= static
    plan.rebound |= rebound
    plan.aliases |= aliases
    return bool(static or rebound or aliases)
