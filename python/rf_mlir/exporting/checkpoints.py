"""Reads .pt and .safetensors files, and executes no code from them."""

import pickle
import re
import warnings
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from .errors import ExportError

_ZIP_START, _PICKLE_START = b"PK\x03\x04", b"\x80"

# The learning rate in RETURNN's checkpoints may be a NumPy number, from NumPy 1 or 2.
_make_scalar = np.float64().__reduce__()[0]
_NUMPY_NUMBERS = [
    *((_make_scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
    np.dtype,
    *(type(np.dtype(name)) for name in ("float32", "float64", "int32", "int64")),
]


@dataclass
class Checkpoint:
    path: Path
    tensors: Mapping[str, torch.Tensor]
    #: Both are None in a plain state dict.
    epoch: int | None = None
    step: int | None = None


def read_checkpoint(path: Path) -> Checkpoint:
    """The tensors are mapped into memory if the format allows it."""
    try:
        return _interpret(path, _load(path))
    except Exception as error:  # A damaged file makes the libraries raise almost anything.
        raise ExportError(f"cannot read the checkpoint {path}: {error}") from error


def _load(path: Path) -> object:
    with path.open("rb") as file:
        start = file.read(len(_ZIP_START))
    if not start:
        raise ValueError("it is empty")
    if path.suffix == ".safetensors":
        try:
            return safetensors.torch.load_file(path)
        except safetensors.SafetensorError as error:
            raise ValueError(f"it is truncated, or no safetensors file ({error})") from error
    if not start.startswith((_ZIP_START, _PICKLE_START)):
        raise ValueError("it is no PyTorch file, and its name does not end in .safetensors")
    is_zip = start == _ZIP_START
    if is_zip and not zipfile.is_zipfile(path):
        raise ValueError("it is truncated")
    try:
        with torch.serialization.safe_globals(_NUMPY_NUMBERS), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They advise to load the file unsafely.
            return torch.load(path, map_location="cpu", weights_only=True, mmap=is_zip)
    except Exception as error:
        raise ValueError(_describe(error)) from error


def _describe(error: Exception) -> str:
    """Replaces PyTorch's advice to load the file unsafely."""
    name = re.search(r"GLOBAL (\S+)", str(error))
    if isinstance(error, pickle.UnpicklingError) and name:
        return f"it refers to {name[1]}, and loading that could execute code; save a state dict"
    return "it is truncated, damaged or not from torch.save"


def _interpret(path: Path, content: object) -> Checkpoint:
    if not isinstance(content, Mapping):
        raise ValueError(f"it holds a {type(content).__name__}, not a state dict")
    checkpoint = Checkpoint(path, content)
    if isinstance(content.get("model"), Mapping):
        counters = (content.get(key) for key in ("epoch", "step"))
        checkpoint = Checkpoint(path, content["model"], *(x and int(x) for x in counters))
    for name, value in checkpoint.tensors.items():
        if not isinstance(value, torch.Tensor):
            kind = type(value).__name__
            raise ValueError(f"it holds no state dict, as {name!r} is a {kind} and not a tensor")
        if value.is_meta or value.is_quantized or value.layout != torch.strided:
            raise ValueError(f"{name!r} is sparse, quantized or without values")
    return checkpoint
