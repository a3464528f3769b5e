"""Loops and branches."""

from collections.abc import Callable, Sequence
from typing import Any

import returnn.frontend as rf
import tree
from returnn.frontend.tensor_array import TensorArray
from returnn.tensor import Tensor

from ...errors import CompileError
from ..axes import Axis
from ..carried import StateType, Version
from ..graph import Op, Region, TensorValue, Value, fields
from ..literals import Number
from ..numbers import RunTimeNumber
from ..recorder import recorder
from . import arrays

_LOOP = "the state", ("before the body", "after it")
_BRANCH = "the result", ("in the true branch", "in the false branch")


def while_loop(cond: Callable[[Any], Any], body: Callable[[Any], Any], initial: Any) -> Any:
    """Assumes that no dim, dtype or weight changes, and tries again with those that do."""
    r, condition = recorder(), _condition(cond(initial))
    versions = [Version(initial)]
    loop = _Loop(condition, versions, StateType(versions, *_LOOP), [])
    while True:
        region = Region(r.scopes.current, "rf.while_loop")
        try:
            with r.scopes.inside(region):
                state = body(loop.enter(region))
                again = _condition(cond(state))
                _check_structure(initial, state, *_LOOP)
                following = Version(state)
            first = versions[0] if versions[1:] else Version(_typed_like(initial, state))
            versions = [first, *versions[1:], following]
            weights = [*loop.weights, *(w for w in _changed(loop.before) if w not in loop.weights)]
            wider = _Loop(condition, versions, StateType(versions, *_LOOP), weights, loop.before)
            if wider.type.is_same(loop.type) and weights == loop.weights:
                with r.scopes.inside(region):
                    passed = [again, *loop.type.values_of(following), *_values_of(weights)]
                break
        except Exception as error:
            if names := [f'"{versions[0].leaves[place].name}"' for place in loop.type.dims]:
                error.add_note(
                    f"The loop changes {', '.join(names)}, so these dims are dynamic in it."
                )
            # The ops so far are verified, since an invalid one may be the cause.
            loop.close(region, [condition, *region.arguments], loop.initial)
            raise
        r.scopes.discard(region)
        loop = wider
    return loop.close(region, passed, following)


class _Loop:
    """One assumption on what a loop carries. `before` has the assignments before it."""

    def __init__(
        self,
        condition: TensorValue,
        versions: Sequence[Version],
        state_type: StateType,
        weights: list[TensorValue],
        before: dict[TensorValue, TensorValue] | None = None,
    ) -> None:
        self.initial, self.type, self.weights = versions[0], state_type, weights
        self.before = dict(recorder().graph.assignments) if before is None else before
        self.operands = [condition, *state_type.values_of(self.initial)]
        self.operands += [self.before.get(weight, weight) for weight in weights]

    def enter(self, region: Region) -> Any:
        values, state = self.type.instantiate(self.initial)
        region.arguments = values + _renew(self.weights, self.before)
        return state

    def close(self, region: Region, passed: Sequence[Value | Axis], like: Version) -> Any:
        _end(region, passed)
        values, state = self.type.instantiate(like)
        names, types = fields(0, len(self.operands))
        results = values + _renew(self.weights, self.before)
        _own(recorder().record(f"rf.while {names} : {types}", self.operands, results), [region])
        return state


def cond(pred: Tensor, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
    if isinstance(pred, RunTimeNumber):  # Eager code runs the Python of only one branch.
        return true_fn() if pred else false_fn()
    r, condition = recorder(), _condition(pred)
    before, regions = dict(r.graph.assignments), [Region(r.scopes.current, "rf.cond") for _ in "tf"]
    states, assignments, changed = [], [], list[TensorValue]()

    def close(passed: Sequence[Sequence[Value | Axis]], results: Sequence[Value]) -> None:
        for region, values in zip(regions, passed, strict=True):
            _end(region, values)
        _own(r.record("rf.if {0} : {0:type}", [condition], results), regions)

    try:
        for region, function in zip(regions, (true_fn, false_fn), strict=True):
            with r.scopes.inside(region):
                states.append(tree.map_structure(_snapshot, function()))
            assignments.append(r.graph.assignments)
            changed += [weight for weight in _changed(before) if weight not in changed]
            r.set_assignments(before)
        _check_structure(states[0], states[1], *_BRANCH)
        versions = []
        for region, state, other in zip(regions, states, reversed(states), strict=True):
            with r.scopes.inside(region):
                typed = _map_pairs(_as_tensor_like, _typed_like(state, other), other)
                versions.append(Version(typed))
        state_type, passed = StateType(versions, *_BRANCH), []
        for region, version, assigned in zip(regions, versions, assignments, strict=True):
            with r.scopes.inside(region):
                passed.append(state_type.values_of(version) + [assigned.get(w, w) for w in changed])
    except Exception:
        close([[], []], [])
        raise
    values, state = state_type.instantiate(versions[0])
    close(passed, values + _renew(changed, before))
    return state


def _condition(condition: Any) -> TensorValue:
    if isinstance(condition, bool):
        return recorder().constant(condition, "bool")
    if not isinstance(condition, Tensor) or condition.dims or condition.dtype != "bool":
        raise CompileError(f"a condition must be a bool without dims, not {condition!r}")
    return recorder().value_of(condition)


def _check_structure(first: Any, second: Any, subject: str, roles: tuple[str, str]) -> None:
    outlines = [
        tree.map_structure(lambda item: "TensorArray" if isinstance(item, TensorArray) else "_", s)
        for s in (first, second)
    ]
    if outlines[0] != outlines[1]:
        one, other = (repr(outline).replace("'_'", "_") for outline in outlines)
        raise CompileError(f"{subject} has the form {one} {roles[0]}, but {other} {roles[1]}")


def _map_pairs(function: Callable[[Any, Any], Any], state: Any, other: Any) -> Any:
    pairs = zip(tree.flatten(state), tree.flatten(other), strict=True)
    return tree.unflatten_as(state, [function(*pair) for pair in pairs])


def _typed_like(state: Any, other: Any) -> Any:
    def convert(item: Any, like: Any) -> Any:
        return arrays.typed_like(item, like) if isinstance(item, TensorArray) else item

    return _map_pairs(convert, state, other)


def _as_tensor_like(item: Any, other: Any) -> Any:
    """A number becomes a tensor unless both branches agree on it."""
    if isinstance(item, Number) and (isinstance(other, Tensor) or item != other):
        return rf.convert_to_tensor(item)
    return item


def _snapshot(item: Any) -> Any:
    """The other branch's assignments must not change a parameter that this one returns."""
    if isinstance(item, rf.Parameter):
        marks = {"sparse_dim": item.sparse_dim, "feature_dim": item.feature_dim}
        return recorder().tensor(item.name, recorder().value_of(item), **marks)
    return item


def _changed(before: dict[TensorValue, TensorValue]) -> list[TensorValue]:
    """The weights that were assigned since."""
    now = recorder().graph.assignments
    return [weight for weight, value in now.items() if value is not before.get(weight, weight)]


def _values_of(weights: Sequence[TensorValue]) -> list[TensorValue]:
    return [recorder().graph.assignments[weight] for weight in weights]


def _renew(weights: Sequence[TensorValue], before: dict[TensorValue, TensorValue]) -> list[Value]:
    """Gives each weight a new value, for an argument of a body or for a result."""
    r = recorder()
    values = {w: TensorValue(w.axes, w.dtype, region=r.scopes.current) for w in weights}
    r.set_assignments(before | values)
    return list(values.values())


def _end(region: Region, values: Sequence[Value | Axis]) -> None:
    names, types = fields(0, len(values))
    syntax = f"rf.yield {names} : {types}" if values else "rf.yield"
    region.terminator = Op(syntax, tuple(values), region=region)


def _own(op: Op, regions: Sequence[Region]) -> None:
    op.bodies, op.is_constant = regions, False  # It only passes on what its bodies give.
    for region in regions:
        region.owner = op
