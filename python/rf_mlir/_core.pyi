import enum
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

VERSION: str
TEXT_NAME: str
MAX_THREADS: int
EMULATOR_UPLOAD: int
EMULATOR_DOWNLOAD: int

def run_tool(name: str, arguments: list[bytes], /) -> int:
    """Calls the main function of a command-line tool, which a process may do once."""

def element_type(dtype: str, /) -> str:
    """The MLIR spelling of a dtype."""

def elementwise_dtypes(
    op: str, kind: str, operands: Sequence[tuple[str, bool]], /
) -> tuple[str, str]:
    """The dtypes to compute in and of the result, from each operand's dtype and if it has dims."""

def reduce_dtype(mode: str, source: str, /) -> str: ...
def scatter_dtype(mode: str, source: str, indices: str, /) -> str: ...

class Precision(enum.Enum):
    F32 = 0
    TF32 = 1
    BF16 = 2
    INT8 = 3

class Target(enum.Enum):
    CPU = 0
    CUDA = 1
    CUDA_EMULATOR = 2

class Function:
    def __call__(self, inputs: Mapping[str, Any]) -> dict[str, Any]: ...
    @property
    def text(self) -> str: ...
    @property
    def workspace_bytes(self) -> int: ...
    def release_memory(self) -> None: ...

def load_library(
    path: os.PathLike[str], weights: os.PathLike[str], threads: int, /
) -> dict[str, Function]: ...

class KernelProfile:
    entry: str
    ops: str
    module: str
    location: str
    runs: int
    seconds: float
    flops: float
    bytes: float
    skipped: float

class Profile:
    @property
    def kernels(self) -> list[KernelProfile]: ...
    def write_trace(self, path: str | os.PathLike[str], /) -> None: ...

def start_profile(profile: Profile, /) -> None: ...
def stop_profile(profile: Profile, /) -> None: ...

class Rule(enum.Enum):
    PLAIN = 0
    FLOAT = 1
    TUPLE = 2
    DICT = 3
    DIM = 4
    TENSOR = 5

def visit(walk: object, values: Iterable[Any], /) -> None: ...
def label_dims(
    dims: list[Any], fixed: dict[int, Any], describe: Callable[[Any], object], /
) -> tuple[Any, ...]: ...
def gather(iterables: list[Iterable[Any]], /) -> list[Any]: ...
def holds(iterables: list[Iterable[Any]], elements: list[Any], /) -> bool: ...

class PositionalFunction:
    def __init__(self, function: Function, inputs: list[str], outputs: list[str], /) -> None: ...
    def __call__(self, inputs: list[Any], /) -> list[Any]: ...
    def start(self, inputs: list[Any], /) -> tuple[list[Any], PausedCall]: ...
    @property
    def reread(self) -> list[int]: ...

class PausedCall:
    def can_resume(self) -> bool: ...
    def resume(self, answers: list[Any], /) -> list[Any]: ...

def reads_padding(text: str, /) -> bool: ...

class Source:
    def __init__(self, text: str, weights: dict[str, Any], /) -> None: ...
    def save(self, path: str | os.PathLike[str], /) -> None: ...
    def compile(self, target: Target, threads: int) -> Function: ...
    def with_precision(self, precision: Precision, shrinks: bool) -> Source: ...
    def interpret(self) -> Function: ...
    def find_sources(self) -> list[list[str]]: ...
    def with_backward_pass(self, answered: Sequence[int], sources: Sequence[str], /) -> Source: ...
