"""What the benchmark needs of a way to run a workload."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass

from batches import Raw

THREADS = int(os.environ.get("OMP_NUM_THREADS") or len(os.sched_getaffinity(0)))

#: From NumPy arrays to NumPy arrays.
Run = Callable[[Raw], Raw]


def time_calls(call: Callable[[], object], seconds: float) -> list[float]:
    """The milliseconds of each of the calls, at least one, that fill `seconds`."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        call()
        times.append(1e3 * (time.perf_counter() - start))
    return times


@dataclass
class Engine:
    run: Run
    #: For an engine whose `run` does more than what should count, such as writing files.
    timer: Callable[[Raw, float], list[float]] | None = None
    compile_seconds: float | None = None
    workspace_bytes: Callable[[], int] | None = None

    def time(self, raw_in: Raw, seconds: float) -> list[float]:
        if self.timer:
            return self.timer(raw_in, seconds)
        return time_calls(lambda: self.run(raw_in), seconds)
