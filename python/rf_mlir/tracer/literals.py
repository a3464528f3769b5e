"""Python numbers and strings as MLIR writes them."""

import functools
import math

import numpy as np

from ..errors import CompileError

Number = bool | int | float

# MLIR takes infinities and NaN only as bit patterns. These are the width and that of the fraction.
_FLOAT_BITS = {"float16": (16, 10), "bfloat16": (16, 7), "float32": (32, 23), "float64": (64, 52)}


def is_float(dtype: str) -> bool:
    return dtype in _FLOAT_BITS


def is_int(dtype: str) -> bool:
    return dtype.startswith(("int", "uint"))


def fits(number: Number, dtype: str) -> bool:
    """Whether `dtype` holds the number, rounded toward 0 for an integer type."""
    return not is_int(dtype) or np.iinfo(dtype).min - 1 < number < np.iinfo(dtype).max + 1


def wrap(number: int, dtype: str) -> int:
    """What is left of an integer after overflow."""
    limits = np.iinfo(dtype)
    return (number - limits.min) % 2**limits.bits + limits.min


def number_literal(number: Number, dtype: str) -> str:
    if dtype == "bool":
        return "true" if number else "false"
    if not fits(number, dtype):
        raise CompileError(f"{number} does not fit into {dtype}")
    if is_int(dtype):
        return str(int(number))
    if math.isfinite(number):
        digits, e, exponent = repr(float(number)).partition("e")
        return digits + ("" if "." in digits else ".0") + e + exponent
    width, fraction = _FLOAT_BITS[dtype]
    infinity = 2 ** (width - 1) - 2**fraction
    quiet = 2 ** (fraction - 1) if math.isnan(number) else 0
    return f"0x{(number < 0) << (width - 1) | infinity | quiet:X}"


def list_literal(numbers: list[object] | Number, dtype: str) -> str:
    """Takes what `numpy.ndarray.tolist` gives."""
    if not isinstance(numbers, list):
        return number_literal(numbers, dtype)
    return f"[{', '.join(list_literal(entry, dtype) for entry in numbers)}]"  # type: ignore[arg-type]


@functools.lru_cache
def string_literal(text: str) -> str:
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in text.encode(errors="backslashreplace")
    )
    return f'"{"".join(escaped)}"'
