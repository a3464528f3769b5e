"""rf_model.h through ctypes."""

import ctypes
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from batches import Array, Raw


class _CArray(ctypes.Structure):
    _fields_ = (
        ("dtype", ctypes.c_char_p),
        ("rank", ctypes.c_int),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.c_void_p),
    )


class View(NamedTuple):
    """A row-major array in memory that something else owns."""

    dtype: str
    shape: Sequence[int]
    address: int

    def to_numpy(self) -> Array:
        """A copy, if the memory is the host's."""
        result = np.empty(self.shape, self.dtype)
        ctypes.memmove(result.ctypes.data, self.address, result.nbytes)
        return result


class Library:
    """A context of a library from `rf-translate --emit=shared`."""

    def __init__(self, path: Path, threads: int = 0, weights: Path | None = None) -> None:
        self.c = ctypes.CDLL(str(path))
        self.c.rf_create_context.restype = ctypes.c_void_p
        self.c.rf_last_error.restype = ctypes.c_char_p
        weight_file = bytes(weights) if weights else None
        self._context = ctypes.c_void_p(self.c.rf_create_context(weight_file, threads))
        if not self._context:
            raise RuntimeError(self.c.rf_last_error().decode())

    def close(self) -> None:
        self.c.rf_destroy_context(self._context)

    def set_inputs(self, raw_in: Raw) -> None:
        """The arrays must outlive the runs."""
        for key, value in raw_in.items():
            self._set(
                self.c.rf_set_input, key, View(value.dtype.name, value.shape, value.ctypes.data)
            )

    def set_device_input(self, key: str, view: View) -> None:
        self._set(self.c.rf_set_device_input, key, view)

    def set_stream(self, stream: int) -> None:
        self._call(self.c.rf_set_stream, ctypes.c_void_p(stream))

    def run(self) -> None:
        self._call(self.c.rf_run)

    def output(self, key: str) -> View:
        """Valid until the next run."""
        array = _CArray()
        self._call(self.c.rf_get_output, key.encode(), ctypes.byref(array))
        return View(array.dtype.decode(), array.shape[: array.rank], array.data)

    def _set(self, function: Callable[..., int], key: str, view: View) -> None:
        shape = (ctypes.c_int64 * len(view.shape))(*view.shape)
        array = _CArray(view.dtype.encode(), len(shape), shape, view.address)
        self._call(function, key.encode(), ctypes.byref(array))

    def _call(self, function: Callable[..., int], *arguments: object) -> None:
        if function(self._context, *arguments) != 0:
            raise RuntimeError(self.c.rf_last_error().decode())
