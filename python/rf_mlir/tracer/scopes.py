"""Which body of a loop or a branch an op goes into, and which values it may use there."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..errors import CompileError
from .graph import DimValue, Graph, Op, Region, Value, innermost, is_discarded, path_to


class Scopes:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._path: tuple[Region, ...] = ()
        self._is_hoisting = False
        self._floor: Region | None = None
        #: By its id, the body in which each dim was constructed.
        self.birthplaces: dict[int, Region | None] = {}
        self._counter = itertools.count(1)
        #: Tells the program and each open body from all others of the trace.
        self.numbers: tuple[int, ...] = (0,)

    @property
    def current(self) -> Region | None:
        return self._path[-1] if self._path else None

    @contextmanager
    def inside(self, region: Region | None) -> Iterator[None]:
        before = self._path, self.numbers
        self._path, self.numbers = path_to(region), (*self.numbers, next(self._counter))
        try:
            yield
        finally:
            self._path, self.numbers = before

    @contextmanager
    def hoisting(self, floor: Region | None = None) -> Iterator[None]:
        """Puts ops as far out as their operands allow, but not outside `floor`.

        A dim keeps its lengths for the whole trace, whichever body asks for them first.
        """
        before = self._is_hoisting, self._floor
        self._is_hoisting, self._floor = True, floor
        try:
            yield
        finally:
            self._is_hoisting, self._floor = before

    def sees(self, value: Value) -> bool:
        return value.region is None or value.region in self._path

    def check(self, value: Value) -> None:
        if not self._is_hoisting and not self.sees(value):
            raise CompileError(leaked(value))

    def place(self, op: Op, needed: Sequence[Value | None]) -> None:
        """Adds an op to the graph. `None` stands for a dim that has no lengths yet."""
        if self._is_hoisting:
            regions = (value.region if value else self.current for value in needed)
            op.region = innermost([self._floor, *regions])
        else:
            op.region = self.current
            for value in needed:
                if value and value.op is not op:
                    self.check(value)
        for result in op.results:
            result.region = op.region
        if not is_discarded(op.region):
            self._graph.ops.append(op)

    def discard(self, region: Region) -> None:
        region.is_discarded, graph = True, self._graph
        graph.ops[:] = [op for op in graph.ops if not is_discarded(op.region)]
        graph.effects[:] = [op for op in graph.effects if not is_discarded(op.region)]
        graph.dims[:] = [value for value in graph.dims if not is_discarded(value.region)]


def leaked(value: Value) -> str:
    assert value.region
    what = f'the dim "{value.axis.dim.name}"' if isinstance(value, DimValue) else "a tensor"
    origin = f" from {value.op.location}" if value.op else ""
    return (
        f"{what}{origin} is used outside the body of the {value.region.function} at "
        f"{value.region.location} that made it; return it from that body"
    )
