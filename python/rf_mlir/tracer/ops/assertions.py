"""Conditions that a program states itself."""

from returnn.tensor import Tensor

from ..recorder import recorder


def assert_(condition: Tensor, message: str, *, stop: bool = True) -> None:
    r = recorder()
    r.require(r.cast(r.value_of(condition), "bool"), message, stop=stop)
