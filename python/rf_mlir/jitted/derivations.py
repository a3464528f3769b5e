"""The arithmetic on dims that a trace did, to be repeated on the dims of each call.

RETURNN remembers derived dims, so the repetition gives the very dims that eager code gets. A trace
sees no derivation of a given dim, as `hist + 2` and `hist + 3` must share their code. Where eager
arithmetic arrives at another known dim, the trace is repeated with that `alias`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from returnn.tensor import Dim
from returnn.tensor._dim_extra import Op, _DimExtra, _make_constant_static_dim

from ..tracer.axes import Axis
from ..tracer.isolation import DimStates, replaced
from ..tracer.printer import identity
from .call import Call
from .walk import Same

_METHODS = (
    *("__add__", "__radd__", "__sub__", "sub_right", "sub_left", "__neg__"),
    *("__mul__", "__rmul__", "__floordiv__", "__truediv__", "div_left", "div_right"),
    *("ceildiv_left", "ceildiv_right"),
)


@dataclass(frozen=True)
class Given:
    place: int


@dataclass(frozen=True)
class Made:
    """A dim that the function makes in another way than by arithmetic."""

    number: int


class Derived:
    """An unrolled loop makes long chains of these, so none of its properties is recursive."""

    def __init__(self, method: str, operands: tuple[Expression, ...]) -> None:
        self.method, self.operands = method, operands
        kinds = (x.leaves if isinstance(x, Derived) else {type(x)} for x in operands)
        self.leaves: set[type] = set().union(*kinds)
        self._hash = hash((method, operands))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Derived):
            return False
        return self.method == other.method and self.operands == other.operands

    def __hash__(self) -> int:
        return self._hash


#: `Same` holds a dim that is the same in all calls.
Expression = int | Same | Given | Made | Derived
Aliases = dict[Derived, Expression]


def uses(expression: Expression, kind: type) -> bool:
    if isinstance(expression, Derived):
        return kind in expression.leaves
    return isinstance(expression, kind)


class Evaluation:
    """The dims that expressions stand for in one call."""

    def __init__(self, given: list[Dim]) -> None:
        self.given = given
        self.made: dict[int, Dim] = {}
        self._derived: dict[int, Dim] = {}

    def forget_derived_dims(self) -> None:
        self._derived.clear()

    def evaluate(self, expression: Expression) -> Any:
        if isinstance(expression, Given):
            return self.given[expression.place]
        if isinstance(expression, Derived):
            dim = self._derived.get(id(expression))
            if dim is None:
                method = _add if expression.method == "__add__" else getattr(Dim, expression.method)
                dim = method(*map(self.evaluate, expression.operands))
                self._derived[id(expression)] = dim
            return dim
        if isinstance(expression, Made):
            return self.made[expression.number]
        return expression.value if isinstance(expression, Same) else expression


_constant_dim = functools.lru_cache(maxsize=64)(_make_constant_static_dim)


def _add(dim: Dim, amount: Dim | int) -> Dim:
    """`dim + amount`, with a short cut for a static cache that has grown before.

    Each layer of a decoder asks for that in each step, and RETURNN's search for a simpler form
    would be a third of the cost of the call.
    """
    extra = dim._extra
    op = extra and extra.derived_from_op
    if not (op and op.kind == "add" and dim.size and type(amount) is int and amount > 0):
        return dim + amount
    (start, *added), cache = op.inputs, extra.cache_dim_math
    prefix, _, number = dim.name.rpartition("+")
    is_usual = (
        len(added) == 1 and added[0].is_constant_static_dim() and number == str(added[0].size)
    )
    if not is_usual or extra.same_as or extra.auto_generated or ("add", amount) in cache:
        return dim + amount
    total = added[0].size + amount
    grown = cache["add", amount] = Dim(dim.size + amount, name=f"{prefix}+{total}")
    grown._extra = extra = _DimExtra(dim=grown, kind=extra.kind)
    constant = _constant_dim(total, added[0].kind or Dim.Types.Spatial)
    extra.derived_from_tag, extra.derived_from_op = start, Op("add", [start, constant])
    extra.derived_from_op.output = grown
    return grown


class Arithmetic:
    """Records where the dims of one trace come from."""

    def __init__(self, call: Call, aliases: Aliases) -> None:
        self.call, self.aliases = call, aliases
        self.made: list[Dim] = []
        self._results: dict[Derived, Dim] = {}
        # By id, with the dim to keep it alive.
        self._origins: dict[int, tuple[Expression, Dim]] = {
            id(dim): (Given(place), dim) for place, dim in enumerate(call.given)
        }
        self._is_busy = False
        #: The expressions that need no run, each with what the trace held equal to it.
        self.classes: dict[Expression, Hashable] = {}

    @contextmanager
    def recording(self, states: DimStates) -> Iterator[None]:
        self._states = states
        with ExitStack() as stack:
            for name in _METHODS:
                stack.enter_context(replaced(Dim, name, self._wrap(name, getattr(Dim, name))))
            try:
                yield
            finally:
                known: list[tuple[Expression, Dim]]
                known = [(Given(place), dim) for place, dim in enumerate(self.call.given)]
                for expression, dim in known + list(self._results.items()):
                    if not uses(expression, Made):
                        self.classes[expression] = identity(Axis(dim))

    def _wrap(self, name: str, method: Callable[..., Dim]) -> Callable[..., Dim]:
        def wrapper(*operands: Any, **named: Any) -> Dim:
            if self._is_busy or named or not all(isinstance(x, Dim | int) for x in operands):
                return method(*operands, **named)
            expression = Derived(name, tuple(map(self.origin, operands)))
            if expression in self.aliases:
                result = self._resolve(self.aliases[expression])
            else:
                self._is_busy = True
                try:
                    result = method(*operands)
                finally:
                    self._is_busy = False
            self._results.setdefault(expression, result)
            self._origins.setdefault(id(result), (expression, result))
            return result

        return wrapper

    def _resolve(self, alias: Expression) -> Dim:
        if not isinstance(alias, Derived):
            return Evaluation(self.call.given).evaluate(alias)
        if alias in self._results:
            return self._results[alias]
        return getattr(Dim, alias.method)(*map(self._resolve, alias.operands))

    def origin(self, dim: Dim | int) -> Expression:
        if isinstance(dim, int):
            return dim
        if id(dim) not in self._origins:
            self._origins[id(dim)] = self._find_origin(dim), dim
        return self._origins[id(dim)][0]

    def _find_origin(self, dim: Dim) -> Expression:
        if self._states.is_from_outside(dim):
            equal = (Given(place) for place, other in enumerate(self.call.given) if other == dim)
            return next(equal, Same(dim))
        self.made.append(dim)
        return Made(len(self.made) - 1)


def find_aliases(
    classes: dict[Expression, Hashable], evaluation: Evaluation, call: Call
) -> Aliases:
    """The derived dims that eager code holds equal to others, though the trace did not."""
    aliases: Aliases = {}
    firsts: dict[Dim, tuple[Expression, Hashable]] = {}
    for expression, traced in classes.items():
        dim = evaluation.evaluate(expression)
        entry = (Same(dim), identity(Axis(dim))) if id(dim) in call.fixed else (expression, traced)
        first, first_traced = firsts.setdefault(dim, entry)
        if first_traced != traced and isinstance(expression, Derived):
            aliases[expression] = first
    return aliases
