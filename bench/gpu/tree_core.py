"""dm-tree's binary module `tree._tree` in Python, so that a bundle suits any Python version."""

from collections.abc import Mapping, MappingView, Sequence
from typing import Any


def is_attrs(value: object) -> bool:
    return hasattr(value.__class__, "__attrs_attrs__")


def is_namedtuple(value: object, strict: bool) -> bool:
    """If `strict`, a subclass of a named tuple is none."""
    kind = value.__class__
    if not issubclass(kind, tuple) or (strict and kind.__base__ is not tuple):
        return False
    fields = getattr(value, "_fields", None)
    return isinstance(fields, Sequence) and all(isinstance(field, str) for field in fields)


def same_namedtuples(a: Any, b: Any) -> bool:
    return a._fields == b._fields and a.__class__.__name__ == b.__class__.__name__


def is_sequence(value: object) -> bool:
    if isinstance(value, str | bytes | bytearray):
        return False
    return isinstance(value, Mapping | MappingView | Sequence) or is_attrs(value)


def _children(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return [value[key] for key in sorted(value)]
    if is_attrs(value):
        return [getattr(value, field.name) for field in value.__class__.__attrs_attrs__]
    return list(value)


def flatten(value: object) -> list[Any]:
    if not is_sequence(value):
        return [value]
    return [leaf for child in _children(value) for leaf in flatten(child)]


def _have_same_type(a: object, b: object) -> bool:
    if is_namedtuple(a, strict=True) and is_namedtuple(b, strict=True):
        return same_namedtuples(a, b)
    both_are = (isinstance(a, kind) and isinstance(b, kind) for kind in (list, Mapping))
    return a.__class__ is b.__class__ or any(both_are)


def assert_same_structure(a: object, b: object, check_types: bool) -> None:
    def mismatch(what: str) -> str:
        return f"The two structures don't have the same {what}: {a!r} and {b!r}"

    if is_sequence(a) != is_sequence(b):
        raise ValueError(mismatch("nested structure"))
    if not is_sequence(a):
        return
    if check_types and not _have_same_type(a, b):
        raise TypeError(mismatch("sequence type"))
    if check_types and isinstance(a, Mapping) and isinstance(b, Mapping) and set(a) != set(b):
        raise ValueError(mismatch("set of keys"))
    first, second = _children(a), _children(b)
    if len(first) != len(second):
        raise ValueError(mismatch("number of elements"))
    for x, y in zip(first, second, strict=True):
        assert_same_structure(x, y, check_types)
