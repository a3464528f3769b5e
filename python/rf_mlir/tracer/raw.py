"""The raw tensor of the tracing backend."""

from __future__ import annotations

from typing import NoReturn

from ..errors import CompileError
from .axes import Axis
from .graph import Graph, TensorValue

NO_VALUES = (
    "a traced tensor has no values, so Python cannot read it or branch on it; "
    "use RF functions such as rf.where or rf.cond, or return the tensor and read it in the caller"
)


class _MissingAttributeError(CompileError, AttributeError):
    """Lets `hasattr` work."""


class Traced:
    """A value of a graph, whose axes have the positions that RETURNN's tensors give them.

    `layout` has an axis of the value at each position, or the size of an axis along which the
    value is repeated. So a change of the layout needs no op.
    """

    __slots__ = ("__weakref__", "graph", "layout", "value")

    def __init__(
        self, graph: Graph, value: TensorValue, layout: tuple[Axis | int | Traced, ...]
    ) -> None:
        self.graph = graph
        self.value = value
        self.layout = layout

    def with_layout(self, layout: tuple[Axis | int | Traced, ...]) -> Traced:
        return Traced(self.graph, self.value, layout)

    def with_value(self, value: TensorValue) -> Traced:
        return Traced(self.graph, value, self.layout)

    @property
    def known_shape(self) -> tuple[int | None, ...]:
        sizes = (entry.dim.dimension if isinstance(entry, Axis) else entry for entry in self.layout)
        return tuple(size if isinstance(size, int) else None for size in sizes)

    def __repr__(self) -> str:
        return f"<traced {self.value.dtype} tensor>"

    def __format__(self, specification: str) -> str:
        return self._refuse() if specification else repr(self)

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self.__slots__:
            raise _MissingAttributeError(f"cannot set raw_tensor.{name}: {NO_VALUES}")
        object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> NoReturn:
        raise _MissingAttributeError(f"cannot use raw_tensor.{name}: {NO_VALUES}")

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise CompileError(NO_VALUES)

    __bool__ = __int__ = __float__ = __complex__ = __index__ = __array__ = __dlpack__ = _refuse
    __len__ = __iter__ = __contains__ = __getitem__ = __setitem__ = _refuse
    __neg__ = __pos__ = __abs__ = __invert__ = __round__ = __trunc__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = _refuse
    __matmul__ = __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = __divmod__ = _refuse
    __rmatmul__ = __rand__ = __ror__ = __rxor__ = __rlshift__ = __rrshift__ = __rdivmod__ = _refuse
    __hash__ = object.__hash__

    @classmethod
    def __torch_function__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise CompileError(NO_VALUES)
