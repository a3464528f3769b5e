"""Writes rf programs as text, for tests that generate them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Dim:
    """Prints as its alias. `value` is the SSA name of its lengths."""

    alias: str
    size: int | None = None
    per: tuple["Dim", ...] = ()

    def __str__(self) -> str:
        return f"#{self.alias}"

    @property
    def value(self) -> str:
        return f"%{self.alias}"

    @property
    def type(self) -> str:
        return f"!rf.dim<{self}>"


@dataclass(frozen=True, eq=False)
class Tensor:
    """Prints as its SSA name."""

    name: str
    dims: tuple[Dim, ...]
    dtype: str

    def __str__(self) -> str:
        return f"%{self.name}"

    @property
    def type(self) -> str:
        return f"!rf.tensor<{listed(self.dims)}, {self.dtype}>"


def joined(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def listed(dims: Iterable[Dim]) -> str:
    return f"[{joined(dims)}]"


def dynamic_values(dims: Iterable[Dim]) -> str:
    return joined(dim.value for dim in dims if dim.size is None)


def bound(dims: Sequence[Dim]) -> str:
    """As in `[#T, #F](%T)`."""
    values = dynamic_values(dims)
    return listed(dims) + (f"({values})" if values else "")


def union(*lists: Iterable[Dim]) -> list[Dim]:
    return list(dict.fromkeys(dim for dims in lists for dim in dims))


def without(dims: Iterable[Dim], removed: Sequence[Dim]) -> list[Dim]:
    return [dim for dim in dims if dim not in removed]


def derived_size(kind: str, lhs: int, rhs: int) -> int:
    """The size of a derivation, without the stop at 0."""
    if kind in ("add", "mul"):
        return lhs + rhs if kind == "add" else lhs * rhs
    if kind.startswith("sub"):
        return lhs - rhs
    return -(-lhs // rhs) if kind.startswith("ceil") else lhs // rhs


class Function:
    """One function with the declarations of its dims."""

    def __init__(self) -> None:
        self.declarations: list[str] = []
        self.arguments: list[str] = []
        self.lines: list[str] = []
        self._count = 0

    def fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def declare(
        self, name: str, size: int | None = None, per: Sequence[Dim] = (), flags: Sequence[str] = ()
    ) -> Dim:
        """A dim that nothing binds yet."""
        dim = Dim(self.fresh("d"), size, tuple(per))
        shape = [size] if size is not None else [f"per {listed(per)}"] if per else []
        properties = [f'"{name}"', *shape, *flags, f"id {self._count}"]
        self.declarations.append(f"{dim} = #rf.dim<{joined(properties)}>")
        return dim

    def input_dim(self, dim: Dim, key: str) -> Dim:
        if dim.size is None:
            self.arguments.append(f'{dim.value}: {dim.type} {{rf.name = "{key}"}}')
        else:
            self.lines.append(f"{dim.value} = rf.static_dim : {dim.type}")
        return dim

    def input(self, dims: Sequence[Dim], dtype: str, is_weight: bool = False) -> Tensor:
        tensor = Tensor(self.fresh("x"), tuple(dims), dtype)
        attributes = f'rf.name = "{tensor.name}"' + ", rf.weight" * is_weight
        self.arguments.append(f"{tensor}: {tensor.type} {{{attributes}}}")
        return tensor

    def derive(
        self, kind: str, lhs: Dim | int, rhs: Dim | int, name: str, flags: Sequence[str] = ()
    ) -> Dim:
        dims = [side for side in (lhs, rhs) if isinstance(side, Dim)]
        a, b = (side.size if isinstance(side, Dim) else side for side in (lhs, rhs))
        size = None if a is None or b is None else derived_size(kind, a, b)
        result = self.declare(name, size, union(*(dim.per for dim in dims)), flags)
        operands = joined(side.value if isinstance(side, Dim) else side for side in (lhs, rhs))
        types = f"{joined(dim.type for dim in dims)} -> {result.type}"
        self.lines.append(f"{result.value} = rf.derive_dim {kind} {operands} : {types}")
        return result

    def op(
        self, text: str, operands: Sequence[Tensor | Dim], dims: Sequence[Dim], dtype: str
    ) -> Tensor:
        """Adds `rf.TEXT : OPERAND TYPES -> RESULT TYPE`."""
        result = Tensor(self.fresh("v"), tuple(dims), dtype)
        types = f"{joined(operand.type for operand in operands)} -> " if operands else ""
        self.lines.append(f"{result} = rf.{text} : {types}{result.type}")
        return result

    def size(self, dim: Dim, dtype: str = "i32") -> Tensor:
        return self.op(f"dim_size {dim.value}", [dim], dim.per, dtype)

    def iota(self, dim: Dim, dtype: str = "i32") -> Tensor:
        return self.op(f"iota {dynamic_values([dim])}", [], [dim], dtype)

    def text(self, results: Sequence[Tensor]) -> str:
        """The file, in which the results have their SSA names as keys."""
        types = joined(f'{result.type} {{rf.name = "{result.name}"}}' for result in results)
        end = f"return {joined(results)} : {joined(result.type for result in results)}"
        body = "".join(f"  {line}\n" for line in [*self.lines, end])
        header = f"func.func @main({joined(self.arguments)}) -> ({types})"
        return "\n".join([*self.declarations, f"{header} {{\n{body}}}\n"])
