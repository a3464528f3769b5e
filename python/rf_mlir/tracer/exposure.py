"""What a finished program sees of the values that an `IfUsed` asks about."""

import re
from collections.abc import Callable, Iterable, Sequence

from .axes import Axis
from .graph import IfUsed, Op, TensorValue, Value

# Slices and reshapes are `unmasked` too, but only the compiler can tell if they reach the padding.
_READERS = re.compile(r"rf\.(reduce|moments|softmax|scatter|conv|pool|gather) ")


class Exposure:
    def __init__(
        self,
        ops: Sequence[Op],
        used: Iterable[Value],
        is_ragged: Callable[[Axis], bool],
        views_read_padding: bool = False,
    ) -> None:
        self._used, self._is_ragged = set(used), is_ragged
        self._views_read_padding = views_read_padding
        self._padded: set[Value] = set()
        choices = (a for op in ops for a in op.arguments if isinstance(a, IfUsed))
        #: Whether some choice depends on which padding is read.
        self.concerns_padding = any(choice.padded for choice in choices)
        if self.concerns_padding:
            # A scan whose padding is read goes on to read that of its inputs.
            while pending := self._unseen(op for op in ops if self._reads_padding(op)):
                while pending:
                    self._padded.update(pending)
                    pending = self._unseen(op for value in pending for op in _sources(value))

    def choose(self, choice: IfUsed) -> str | Value:
        is_hidden = self._used.isdisjoint(choice.values) and self._padded.isdisjoint(choice.padded)
        return choice.otherwise if is_hidden else choice.then

    def _has_padding(self, value: object) -> bool:
        return isinstance(value, TensorValue) and any(map(self._is_ragged, value.axes))

    def _unseen(self, ops: Iterable[Op]) -> set[Value]:
        values = {a for op in ops for a in op.arguments if isinstance(a, Value)}
        return set(filter(self._has_padding, values - self._padded))

    def _reads_padding(self, op: Op) -> bool:
        keywords = [self.choose(a) for a in op.arguments if isinstance(a, IfUsed)]
        is_reader = self._views_read_padding or _READERS.match(op.syntax)
        if not is_reader or "unmasked" not in (*op.syntax.split(), *keywords):
            return False
        # Ragged indices rename a dim, as causal attention does.
        if op.syntax.startswith("rf.gather") and any(map(self._has_padding, op.arguments[1:])):
            return False
        along = next(argument for argument in op.arguments if isinstance(argument, tuple))
        return any(map(self._is_ragged, along))


def _sources(value: Value) -> list[Op]:
    """The ops whose operands `value` is made of."""
    op = value.op or (value.region and value.region.owner)
    return [op, *(body.terminator for body in op.bodies if body.terminator)] if op else []
