"""The step, the epoch and RETURNN's seed, as numbers that change without a new compilation.

Python's arithmetic on them goes onto a tape, which each call repeats, and the results are inputs of
the program. Where Python needs a value, as `if epoch > 3` does of the comparison, the code serves
only the calls in which that has the same value.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import returnn.frontend as rf
import torch
from returnn.frontend import rand
from returnn.tensor import Dim, Tensor

from ..tracer.isolation import clone, redirected, replaced
from ..tracer.literals import Number, fits
from ..tracer.numbers import WIDE_DTYPES, RunTimeNumber
from ..tracer.recorder import recorder


def _kind(value: object) -> Any:
    """The type of a number that can be an input, else None."""
    value = value.item() if isinstance(value, np.generic) else value
    kind = next((kind for kind in WIDE_DTYPES if isinstance(value, kind)), None)
    return kind if kind is not int or fits(value, "int64") else None  # type: ignore[arg-type]


@dataclass(frozen=True)
class _Earlier:
    """The result at this place of the tape. The first is the run context."""

    place: int


class Tape:
    def __init__(self, fixes_conditions: bool) -> None:
        self._fixes_conditions = fixes_conditions
        self._entries: list[tuple[Callable[..., Any], tuple[object, ...]]] = []
        #: By place, the types of the results that are inputs, and the values that are compiled in.
        self._kinds: dict[int, type] = {}
        self._settled: dict[int, object] = {}

    @property
    def names(self) -> list[str]:
        return [f"number#{place}" for place in self._kinds]

    def apply(self, function: Callable[..., Any], *operands: Any) -> Any:
        """Calls a function of numbers or of the run context, now and in each later call."""
        value = function(*(x.value if isinstance(x, Counted) else x for x in operands))
        places = {id(x): x.place for x in operands if isinstance(x, Counted)}
        places |= {id(x): 0 for x in operands if isinstance(x, rf.RunCtx)}
        recorded = tuple(_Earlier(places[id(x)]) if id(x) in places else x for x in operands)
        self._entries.append((function, recorded))
        place = len(self._entries)
        if (kind := _kind(value)) and not (kind is bool and self._fixes_conditions):
            self._kinds[place] = kind
            return Counted(self, place, value)
        return self.settle(place, value)

    def settle(self, place: int, value: Any) -> Any:
        self._settled[place] = value
        return value

    def evaluate(self, context: rf.RunCtx) -> list[Any]:
        values: list[Any] = [context]
        for function, operands in self._entries:
            arguments = (values[x.place] if isinstance(x, _Earlier) else x for x in operands)
            values.append(function(*arguments))
        return values

    def holds(self, context: rf.RunCtx) -> bool:
        """Whether Python would do the same in this context."""
        try:
            values = self.evaluate(context)
        except (ArithmeticError, TypeError, ValueError):
            return False  # Another branch may avoid this. If not, a new trace reports it.
        return all(_kind(values[place]) is kind for place, kind in self._kinds.items()) and all(
            repr(values[place]) == repr(value) for place, value in self._settled.items()
        )

    def inputs(self, context: rf.RunCtx) -> list[Any]:
        values, dtypes = self.evaluate(context), {bool: torch.bool, int: torch.int64}
        return [
            torch.tensor(values[place], dtype=dtypes.get(kind, torch.float64), device="cpu")
            for place, kind in self._kinds.items()
        ]


class Counted(RunTimeNumber):
    """A result on the tape. `value` is what it is in the traced call."""

    __array_ufunc__ = None  # NumPy's scalars then leave their operators to this class.

    def __init__(self, tape: Tape, place: int, value: Number) -> None:
        self.tape, self.place, self.value = tape, place, value
        super().__init__(f"number#{place}", _kind(value))

    def map(self, function: Callable[[Any], Any]) -> Counted:
        return self.tape.apply(function, self)

    def settle(self) -> Any:
        return self.tape.settle(self.place, self.value)

    def __round__(self, digits: int | None = None) -> Any:
        return self.tape.apply(round, self, digits)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __format__(self, specification: str) -> str:
        return format(self.settle(), specification)


def _unary(function: Callable[[Any], Any]) -> Callable[[Counted], Any]:
    return lambda number: number.map(function)


def _settling(function: Callable[[Any], Any]) -> Callable[[Counted], Any]:
    def convert(number: Counted) -> Any:
        result = number.map(function)
        return result.settle() if isinstance(result, Counted) else result

    return convert


def _binary(name: str, function: Callable[[Any, Any], Any], *, is_reflected: bool) -> Any:
    def operate(number: Counted, other: Any) -> Any:
        if isinstance(other, Tensor) and not isinstance(other, Counted):
            return getattr(Tensor, name)(number, other)
        is_fixed = isinstance(other, Counted | Number | np.generic | str | None)
        operands = [number if is_fixed else number.settle(), other][:: -1 if is_reflected else 1]
        return number.tape.apply(function, *operands) if is_fixed else function(*operands)

    return operate


def _define_operators() -> None:
    comparisons = ("eq", "ne", "lt", "le", "gt", "ge")
    others: tuple[str, ...] = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
    others += ("and", "or", "xor", "lshift", "rshift")
    for name in (*comparisons, *others):
        for prefix in ("", "r") if name in others else ("",):
            method, function = f"__{prefix}{name}__", getattr(operator, f"__{name}__")
            setattr(Counted, method, _binary(method, function, is_reflected=bool(prefix)))
    roundings = (math.floor, math.ceil, math.trunc)
    for function in (operator.neg, operator.pos, operator.invert, abs, *roundings):
        setattr(Counted, f"__{function.__name__}__", _unary(function))
    for function in (bool, int, float, operator.index, hash, str, repr):
        setattr(Counted, f"__{function.__name__}__", _settling(function))


_define_operators()


def _step_seed(context: rf.RunCtx) -> int:
    return rand._step_rnd_seed


@functools.lru_cache(maxsize=256)
def _last_draw(seed: int, draws: tuple[tuple[int, Any], ...]) -> Any:
    state = np.random.RandomState(seed)
    return np.asarray([state.randint(limit, size=size) for limit, size in draws][-1]).tolist()


class _StepSeeds:
    """In place of the generator that gives `static` random draws their seeds."""

    def __init__(self, tape: Tape, context: rf.RunCtx) -> None:
        self._tape, self._context, self._callers = tape, context, rand._step_rnd_seed
        self.seed(self._callers)

    def seed(self, seed: int) -> None:
        self._seed, self._draws = seed, list[tuple[int, Any]]()

    def randint(self, limit: int, size: Any = None) -> Any:
        self._draws.append((limit, tuple(size) if isinstance(size, list) else size))
        if self._seed is self._callers:  # Else the function has set its own.
            seed = self._tape.apply(_step_seed, self._context)
            drawn = self._tape.apply(_last_draw, seed, tuple(self._draws))
        else:
            drawn = _last_draw(self._seed, tuple(self._draws))
        return drawn if size is None else np.array(drawn)


_returnn_convert = clone(rf.convert_to_tensor)


def _convert_to_tensor(value: Any, **options: Any) -> Tensor:
    if not isinstance(value, Counted):
        return _returnn_convert(value, **options)
    r, number = recorder(), value.value
    dtype = value.dtype if isinstance(number, Number) else np.asarray(number).dtype.name
    converted = r.cast(value.wide, options.get("dtype") or dtype)
    return r.tensor(options.get("name") or "const", converted, sparse_dim=options.get("sparse_dim"))


def _with_plain_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that does something else with a tensor, such as making a dynamic dim."""

    def plain(value: Any) -> Any:
        return value.settle() if isinstance(value, Counted) else value

    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*map(plain, args), **{key: plain(value) for key, value in kwargs.items()})

    return call


_slice = _with_plain_numbers(clone(rf.slice))
_returnn_dropout, _returnn_scaled_gradient = clone(rf.dropout), clone(rf.scaled_gradient)


def _dropout(source: Tensor, drop_prob: Any, **options: Any) -> Tensor:
    """RETURNN checks only a plain rate, and skips a 0, for which its mask may round up to 2."""
    if isinstance(drop_prob, Counted) and not 0 < 1.0 - drop_prob < 1:
        drop_prob = drop_prob.settle()
    return _returnn_dropout(source, drop_prob, **options)


def _scaled_gradient(source: Tensor, scale: Any) -> Tensor:
    """A plain 0 gives no gradient rather than zeros, so the optimizer skips what comes before."""
    is_zero = isinstance(scale, Counted) and scale == 0
    return _returnn_scaled_gradient(source, 0.0 if is_zero else scale)


class Context(rf.RunCtx):
    """The run context of a trace. What it fixes, it gives as plain Python values."""

    def __init__(self, outer: rf.RunCtx, fixes_conditions: bool, fixes_counters: bool) -> None:
        super().__init__(stage=outer.stage, expected_outputs=outer.expected_outputs)
        self._train_flags_stack = [outer._train_flags_stack[-1]]
        self.tape, self._outer, self._fixes = Tape(fixes_conditions), outer, fixes_counters
        self._counters: dict[str, Any] = {}

    def _read(self, name: str) -> Any:
        if isinstance(value := getattr(self._outer, name), Tensor):
            return value
        if name not in self._counters:
            self._counters[name] = self.tape.apply(operator.attrgetter(name), self._outer)
        counter = self._counters[name]
        return counter.settle() if self._fixes and isinstance(counter, Counted) else counter

    step = property(lambda self: self._read("step"))
    epoch = property(lambda self: self._read("epoch"))

    @contextmanager
    def lending(self) -> Iterator[None]:
        with (
            replaced(rand, "_step_rnd", _StepSeeds(self.tape, self._outer)),
            redirected(rf.convert_to_tensor, _convert_to_tensor),
            redirected(rf.slice, _slice),
            redirected(rf.dropout, _dropout),
            redirected(rf.scaled_gradient, _scaled_gradient),
            replaced(Dim, "__init__", _with_plain_numbers(Dim.__init__)),
        ):
            yield
