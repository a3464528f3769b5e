"""The machine's peak rate of float32 multiply-adds."""

import ctypes
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

#: A few milliseconds, so that the calls from Python cost nothing.
STEPS = 500_000


@cache
def _loop() -> Callable[[int, float, float], float]:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_suffix(".c"), Path(folder) / "peak.so"
        options = "-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"
        subprocess.run(["cc", *options, source, "-o", library], check=True)
        function = ctypes.CDLL(str(library)).multiply_and_add
    function.argtypes = ctypes.c_long, ctypes.c_float, ctypes.c_float
    function.restype = ctypes.c_double
    return function


def measure_peak(threads: int, seconds: float) -> float:
    """The GFLOP/s that `threads` threads sustain together for `seconds`."""
    loop = _loop()
    start = time.perf_counter()

    def work(_: int) -> float:
        operations = 0.0
        while time.perf_counter() < start + seconds:
            operations += loop(STEPS, 0.5, 1.0)
        return operations

    with ThreadPoolExecutor(threads) as pool:
        total = sum(pool.map(work, range(threads)))
    return total / (time.perf_counter() - start) / 1e9
