"""Writes a graph as rf text. Dims that RETURNN holds equal by now get one tag."""

from __future__ import annotations

import collections
import itertools
import string
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _core
from ..errors import CompileError
from .axes import Axes, Axis
from .exposure import Exposure
from .graph import (
    COMPLEX_PARTS,
    GRADIENT,
    DimValue,
    Graph,
    IfUsed,
    Op,
    Region,
    TensorValue,
    Value,
    path_to,
)
from .literals import is_float, is_int, string_literal
from .locations import Location, current_location
from .recorder import no_lengths
from .scopes import leaked

#: With the place in the user's code that it stands for.
Line = tuple[str, Location]


@dataclass
class Text:
    """One function."""

    aliases: list[Line]
    lines: list[Line]
    weights: dict[str, Any]
    ops: set[Op]


def identity(axis: Axis) -> Hashable:
    """What equal axes share."""
    dim = axis.dim.get_same_base()
    if dim.is_batch_dim():
        return "batch", dim.dimension, axis.twin
    if dim.auto_generated:
        return "auto", dim.name, dim.dimension, axis.twin
    return id(dim), axis.twin


def first_dim_values(graph: Graph) -> dict[Hashable, DimValue]:
    """The value that binds each dynamic dim, by the dim's `identity`."""
    outermost_first = sorted(graph.dims, key=lambda value: len(path_to(value.region)))
    return {identity(value.axis): value for value in reversed(outermost_first)}


def print_program(graph: Graph) -> Text:
    """The ops that the outputs and the effects need."""
    results = [(value, _attributes(name, value, False)) for name, value in graph.outputs.items()]
    results += [(new, _attributes(old.name, new, True)) for old, new in graph.assignments.items()]
    parts, printer = (graph.effects, results, list(graph.assignments)), _Printer(graph)
    text = printer.print(*parts)
    lines = (line for line, _ in join([text]))
    if printer.exposure.concerns_padding and _core.reads_padding("\n".join(lines)):
        return _Printer(graph, views_read_padding=True).print(*parts)
    return text


def print_ops(graph: Graph, ops: Iterable[Op]) -> Text:
    """These ops and what they need, in a program without outputs."""
    return _Printer(graph).print(ops, [], [])


def join(functions: Sequence[Text]) -> list[Line]:
    """The module of these functions."""
    start = functions[0].lines[0][1]
    return [
        *(line for text in functions for line in text.aliases),
        ("module {", start),
        *(line for text in functions for line in text.lines),
        (f"}} {_loc(start)}", start),
    ]


def _loc(location: Location) -> str:
    place = f"{string_literal(location.file)}:{location.line}:{location.column}"
    if location.module:
        return f"loc({string_literal(location.module)}({place}))"
    return f"loc({place})"


def _attributes(name: str, value: Value, is_weight: bool) -> str:
    axes = value.axes if isinstance(value, TensorValue) else ()
    is_complex = any(axis.dim is COMPLEX_PARTS for axis in axes)
    units = ", rf.weight" * is_weight + ", rf.complex" * is_complex
    return f"{{rf.name = {string_literal(name)}{units}}}"


def _stops_gradients(value: Value) -> bool:
    def holds_floats(item: object) -> bool:
        return isinstance(item, TensorValue) and is_float(item.dtype)

    op = value.op
    return bool(
        op and op.is_constant and holds_floats(value) and any(map(holds_floats, op.arguments))
    )


class _Printer(string.Formatter):
    def __init__(self, graph: Graph, views_read_padding: bool = False) -> None:
        self.graph, self.views_read_padding = graph, views_read_padding
        self.dim_values = first_dim_values(graph)
        self.names: dict[Value, str] = {}
        self.numbers = itertools.count()
        #: Whether the program asks for a gradient, and the values that then need to stop it.
        self.differentiates, self.stopped = False, set[Value]()
        self.types: dict[Value, str] = {}
        self.tags: dict[Hashable, str] = {}
        self.tag_counts = collections.Counter[str]()
        self.aliases: list[Line] = []
        self.here = self.start = current_location()
        self.exposure = Exposure([], [], self.is_ragged)
        self.roots = collections.defaultdict[Region | None, dict[Op, None]](dict)
        self.blocks = collections.defaultdict[Region | None, list[Op]](list)

    def print(
        self, roots: Iterable[Op], outputs: list[tuple[TensorValue, str]], state: list[TensorValue]
    ) -> Text:
        """Each output comes with its attributes. The weights in `state` need no reader."""
        returned = [value for value, _ in outputs]
        for root in (*roots, *(value.op for value in returned if value.op)):
            for op in (*(region.owner for region in path_to(root.region)), root):
                assert op
                self.roots[op.region][op] = None
        ops = self.order(self.roots[None])
        if self.graph.is_differentiated or any(op.syntax.startswith(GRADIENT) for op in ops):
            self.differentiates = True
            ops = self.order(self.roots[None])
            read = (value for op in ops if not op.is_constant for value in self.operands(op))
            self.stopped = set(filter(_stops_gradients, (*read, *returned)))
        for op in ops:
            self.blocks[op.region].append(op)
        used = [*(value for op in ops for value in self.operands(op)), *returned, *state]
        self.exposure = Exposure(ops, used, self.is_ragged, self.views_read_padding)
        weights = [
            value
            for value in dict.fromkeys(used)
            if isinstance(value, TensorValue) and value.weight is not None
        ]
        dims = [v for v in self.graph.dims if not v.op and not v.region and self.binds(v)]

        arguments = [self.print_argument(value) for value in (*self.graph.inputs, *dims, *weights)]
        body = list(self.print_block(None))
        self.here = self.start
        results = [f"{self.type_of(value)} {attributes}" for value, attributes in outputs]
        values = ", ".join(self.names[value] for value in returned)
        types = ", ".join(self.type_of(value) for value in returned)
        name = string_literal(self.graph.name)
        lines = [
            (f"func.func @{name}({', '.join(arguments)}) -> ({', '.join(results)}) {{", self.start),
            *body,
            (f"return {values} {':' if outputs else ''} {types} {self.loc()}", self.start),
            (f"}} {self.loc()}", self.start),
        ]
        return Text(self.aliases, lines, {value.name: value.weight for value in weights}, set(ops))

    def order(self, roots: Iterable[Op]) -> list[Op]:
        """The roots and all that they need, each op after its operands."""
        is_done: dict[Op, bool] = {}
        ordered: list[Op] = []
        # Not recursive, since a chain of ops may be longer than Python's stack is deep.
        stack: list[tuple[Op | None, Iterator[Op | None]]] = [(None, iter(roots))]
        while stack:
            op, needs = stack[-1]
            for needed in needs:
                if needed is None or is_done.get(needed):
                    continue
                if needed in is_done:
                    raise CompileError(f"{needed.location}: a dim's lengths depend on that dim")
                is_done[needed] = False
                stack.append((needed, self.needs(needed)))
                break
            else:
                stack.pop()
                if op:
                    is_done[op] = True
                    ordered.append(op)
        return ordered

    def needs(self, op: Op) -> Iterator[Op | None]:
        for value in self.operands(op):
            if value.region and value.region not in path_to(op.region):
                raise CompileError(f"{op.location}: {leaked(value)}")
            yield value.op
        for body in op.bodies:
            yield from self.roots[body]
            yield body.terminator

    def omits(self, op: Op) -> bool:
        return op.is_marker and not (self.differentiates and op.syntax)

    def operands(self, op: Op) -> list[Value]:
        self.here = op.location
        values: list[Value] = []
        for argument in op.arguments[:1] if self.omits(op) else op.arguments:
            if isinstance(argument, Value):
                values.append(argument)
            elif isinstance(argument, Axis | tuple):
                values += self.values_of(argument if isinstance(argument, tuple) else (argument,))
        return values

    def values_of(self, axes: Axes) -> list[DimValue]:
        return [self.dim_value(axis) for axis in axes if axis.dim.is_dynamic()]

    def dim_value(self, axis: Axis) -> DimValue:
        value = self.dim_values.get(identity(axis))
        if value is None:
            raise CompileError(f"{self.here}: {no_lengths(axis.dim)}")
        return value

    def is_ragged(self, axis: Axis) -> bool:
        return axis.dim.is_dynamic() and bool(self.dim_value(axis).per)

    def binds(self, value: DimValue) -> bool:
        return self.dim_value(value.axis) is value

    def tag(self, source: Axis | DimValue) -> str:
        """The alias of an axis's tag. A value that does not bind its dim gets a tag of its own."""
        if isinstance(source, Axis) and source.dim.is_dynamic():
            source = self.dim_value(source)
        axis, key = (
            (source, identity(source)) if isinstance(source, Axis) else (source.axis, source)
        )
        if key in self.tags:
            return self.tags[key]
        dim = axis.dim.get_same_base()
        is_copy = axis.twin > 0 or (isinstance(source, DimValue) and not self.binds(source))
        name = (dim.name or "unnamed") + "'" * is_copy
        parts = [string_literal(name)]
        if isinstance(source, Axis):
            parts.append(str(axis.dim.dimension))
        elif source.per:
            parts.append(f"per {self.format_field(source.per, '')}")
        if dim.kind and not is_copy:
            parts.append(dim.kind.name)
        if dim.auto_generated or is_copy:
            parts.append("auto")
        parts.append(f"id {self.tag_counts[name]}")
        self.tag_counts[name] += 1
        self.tags[key] = f"#d{self.graph.position}_{len(self.tags)}"
        self.aliases.append((f"{self.tags[key]} = #rf.dim<{', '.join(parts)}>", self.here))
        return self.tags[key]

    def type_of(self, value: Value) -> str:
        if value not in self.types:
            self.types[value] = self.print_type(value)
        return self.types[value]

    def print_type(self, value: Value) -> str:
        if isinstance(value, DimValue):
            return f"!rf.dim<{self.tag(value.axis if value.axis.dim.is_static() else value)}>"
        assert isinstance(value, TensorValue)
        parts = [self.format_field(value.axes, ""), _core.element_type(value.dtype)]
        if value.sparse_dim is not None and is_int(value.dtype):
            sparse = Axis(value.sparse_dim)
            if sparse.dim.is_static() or identity(sparse) in self.dim_values:
                parts.append(f"sparse {self.tag(sparse)}")
        return f"!rf.tensor<{', '.join(parts)}>"

    def format_field(self, value: object, format_spec: str) -> str:
        if isinstance(value, IfUsed):
            value = self.exposure.choose(value)
        if isinstance(value, Axis):
            value = self.dim_value(value)
        if isinstance(value, Value):
            return self.type_of(value) if format_spec == "type" else self.names[value]
        if isinstance(value, tuple):
            bound = self.values_of(value) if format_spec == "bound" else []
            names = f"({', '.join(self.names[dim] for dim in bound)})" if bound else ""
            return f"[{', '.join(self.tag(axis) for axis in value)}]{names}"
        return string_literal(str(value)) if format_spec == "quoted" else str(value)

    def name(self, value: Value) -> str:
        """A new name, which the ops from here on use."""
        self.names[value] = f"%{next(self.numbers)}"
        return self.names[value]

    def loc(self) -> str:
        return _loc(self.here)

    def print_argument(self, value: Value) -> str:
        self.here = self.start
        is_weight = isinstance(value, TensorValue) and value.weight is not None
        attributes = _attributes(value.name, value, is_weight)
        return f"{self.name(value)}: {self.type_of(value)} {attributes} {self.loc()}"

    def print_op(self, op: Op) -> str:
        self.here = op.location
        result = self.type_of(op.results[0]) if op.results else None
        results = ", ".join(map(self.type_of, op.results))
        text = self.format(op.syntax, *op.arguments, result=result, results=results)
        names = ", ".join(self.name(value) for value in op.results)
        return f"{names}{' = ' if names else ''}{text}"

    def print_block(self, region: Region | None) -> Iterator[Line]:
        yield from self.print_marks(region.arguments if region else [])
        for op in self.blocks[region]:
            if self.omits(op):
                self.names[op.results[0]], self.here = (
                    self.format("{0}", *op.arguments),
                    op.location,
                )
            else:
                yield from self.print_with_bodies(op)
            yield from self.print_marks(op.results)

    def print_marks(self, values: list[Value]) -> Iterator[Line]:
        """Makes all uses of these new values go through the ops that their gradients need."""
        for value in values if self.differentiates else ():
            is_watched = isinstance(value, TensorValue) and value.is_watched
            for op in ["stop_gradient"] * (value in self.stopped) + ["watch"] * is_watched:
                text = f"rf.{op} {self.names[value]} : {self.type_of(value)} {self.loc()}"
                yield f"{self.name(value)} = {text}", self.here

    def print_with_bodies(self, op: Op) -> Iterator[Line]:
        line = self.print_op(op)
        if op.bodies and op.results:
            line += f" -> {', '.join(map(self.type_of, op.results))}"
        for position, body in enumerate(op.bodies):
            arguments = [f"{self.name(v)}: {self.type_of(v)} {self.loc()}" for v in body.arguments]
            label = f" ^bb0({', '.join(arguments)}):" if arguments else ""
            yield f"{line}{' else' * position} {{{label}", op.location
            yield from self.print_block(body)
            line, self.here = "}", op.location
        yield f"{line} {self.loc()}", op.location
