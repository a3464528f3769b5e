"""The machine's peak rates of float32 multiply-adds and of reads from memory."""

import ctypes
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

#: A few milliseconds, so that the calls from Python cost nothing.
STEPS = 500_000
#: Far more than a cache holds, and about the weights of a small language model.
MEMORY_BYTES = 2**29


@cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, path = Path(__file__).with_suffix(".c"), Path(folder) / "peak.so"
        options = "-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"
        subprocess.run(["cc", *options, source, "-o", path], check=True)
        library = ctypes.CDLL(str(path))
    library.rf_multiply_and_add.argtypes = ctypes.c_long, ctypes.c_float, ctypes.c_float
    library.rf_multiply_and_add.restype = ctypes.c_double
    library.rf_read_memory.argtypes = ctypes.c_void_p, ctypes.c_long
    library.rf_read_memory.restype = None
    return library


def _billions_per_second(work: Callable[[int], float], threads: int, seconds: float) -> float:
    """`work` takes the number of its thread, and gives the amount that it did."""
    start = time.perf_counter()

    def repeat(thread: int) -> float:
        amount = 0.0
        while time.perf_counter() < start + seconds:
            amount += work(thread)
        return amount

    with ThreadPoolExecutor(threads) as pool:
        total = sum(pool.map(repeat, range(threads)))
    return total / (time.perf_counter() - start) / 1e9


def measure_peak(threads: int, seconds: float) -> float:
    """The GFLOP/s that `threads` threads sustain together for `seconds`."""
    loop = _library().rf_multiply_and_add
    return _billions_per_second(lambda _: loop(STEPS, 0.5, 1.0), threads, seconds)


def measure_bandwidth(threads: int, seconds: float) -> float:
    """The GB/s that they read together from main memory."""
    read, memory = _library().rf_read_memory, np.ones(MEMORY_BYTES // 4 + 16, np.float32)
    first, share = (memory.ctypes.data + 63) // 64 * 64, MEMORY_BYTES // threads // 4096 * 4096

    def work(thread: int) -> float:
        read(first + thread * share, share)
        return share

    return _billions_per_second(work, threads, seconds)
