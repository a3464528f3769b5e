"""What a trace records. It becomes text only at the end, when the dims are final."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from returnn.tensor import Dim

from .axes import Axes, Axis
from .locations import Location, current_location

GRADIENT = "rf.gradient"
MAIN = "main"


@dataclass(eq=False, repr=False)
class Op:
    """One rf op. `syntax` is a format string over `arguments`, and `{result}` is its result type.

    `{results}` lists the types of all its results.

    | Field        | Argument | Prints                                        |
    |--------------|----------|-----------------------------------------------|
    | `{0}`        | value    | its name                                      |
    | `{0:type}`   | value    | its type                                      |
    | `{0}`        | axis     | the name of its dim's value                   |
    | `{0:type}`   | axis     | the type of that value                        |
    | `{0}`        | axes     | their tags in brackets                        |
    | `{0:bound}`  | axes     | the same, with the values of the dynamic ones |
    | `{0:quoted}` | string   | a string literal                              |
    """

    syntax: str
    arguments: tuple[object, ...]
    results: list[Value] = field(default_factory=list)
    location: Location = field(default_factory=current_location)
    #: The body that the op is in, if any.
    region: Region | None = None
    bodies: Sequence[Region] = ()
    #: Whether its results count as constants for all gradients.
    is_constant: bool = False
    #: Whether it gives its first argument, and matters only for gradients. A program that asks for
    #: none leaves it out, and so does every program if it has no syntax.
    is_marker: bool = False


@dataclass(eq=False, repr=False)
class Region:
    """A body of `owner`, a loop or a branch. A try that was discarded never gets an owner."""

    parent: Region | None
    #: The RF function that the user passed the body to.
    function: str
    location: Location = field(default_factory=current_location)
    arguments: list[Value] = field(default_factory=list)
    terminator: Op | None = None
    owner: Op | None = None
    is_discarded: bool = False


def path_to(region: Region | None) -> tuple[Region, ...]:
    """The regions around `region` and itself, the outermost first."""
    return (*path_to(region.parent), region) if region else ()


def innermost(regions: Iterable[Region | None]) -> Region | None:
    return max(regions, key=lambda region: len(path_to(region)), default=None)


def is_discarded(region: Region | None) -> bool:
    return any(outer.is_discarded for outer in path_to(region))


def fields(first: int, count: int) -> tuple[str, str]:
    """The syntax for the names and for the types of consecutive arguments."""
    numbers = range(first, first + count)
    return ", ".join(f"{{{i}}}" for i in numbers), ", ".join(f"{{{i}:type}}" for i in numbers)


@dataclass(eq=False, repr=False)
class Value:
    """A result of `op`, or else an argument: of `region`, or of the program as `name`."""

    op: Op | None = field(default=None, kw_only=True)
    name: str = field(default="", kw_only=True)
    region: Region | None = field(default=None, kw_only=True)


@dataclass(eq=False, repr=False)
class TensorValue(Value):
    axes: Axes
    dtype: str
    sparse_dim: Dim | None = None
    #: The array or tensor of an argument that is a weight.
    weight: Any = None
    #: Whether a gradient is asked for with respect to it, though it is no argument of the program.
    is_watched: bool = False


@dataclass(eq=False, repr=False)
class ComplexValue(TensorValue):
    """No op gives this, as the dialect has no complex dtype."""

    #: The real and the imaginary one, or an input that has both along `COMPLEX_PARTS`.
    parts: tuple[TensorValue, TensorValue] | TensorValue = field(kw_only=True)


#: The last dim of a complex input or output.
COMPLEX_PARTS = Dim(2, name="real_imag")
REAL_DTYPES = {"complex64": "float32", "complex128": "float64"}


@dataclass(eq=False, repr=False)
class DimValue(Value):
    """One source of the lengths of a dynamic dim, which vary over `per`."""

    axis: Axis
    per: Axes
    #: The first of the values whose lengths this one repeats.
    original: DimValue | None = None


@dataclass(eq=False, repr=False)
class IfUsed:
    """A keyword of an op, or a choice between two of its operands.

    It is `then` if the program turns out to use one of `values`, or the padding of one of `padded`.
    """

    then: str | Value
    otherwise: str | Value
    values: list[Value] = field(default_factory=list)
    padded: list[Value] = field(default_factory=list)


@dataclass
class Graph:
    #: The name of its function, and the position of that in the file.
    name: str = MAIN
    position: int = 0
    inputs: list[TensorValue] = field(default_factory=list)
    #: Each comes after those that it depends on. Equal dims take their lengths from the first.
    dims: list[DimValue] = field(default_factory=list)
    #: Those of all regions.
    ops: list[Op] = field(default_factory=list)
    #: The ops that run even if no output needs them.
    effects: list[Op] = field(default_factory=list)
    outputs: dict[str, TensorValue] = field(default_factory=dict)
    #: The values that weights have after the program.
    assignments: dict[TensorValue, TensorValue] = field(default_factory=dict)
    #: Whether the caller may ask for the gradients of the outputs.
    is_differentiated: bool = False
