"""Checks and times engines side by side. As a script, this is the process of one engine.

Each engine has a process of its own, because the RF backend is global state and a crash should
cost only one result. Only one process computes at any time.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, replace

import peer_cache
from batches import Raw
from checking import check_finite, largest_error, largest_norm_error
from engine import Engine
from loops import LOOPS
from models import MODELS, SHALLOW_CONFORMER
from ours import OURS
from peak import measure_bandwidth, measure_peak
from peers import ONLY_FOR_MODELS, PEERS
from training import TRAINING
from worker import EngineError, Worker, serve
from workloads import WORKLOADS

ENGINES = OURS | PEERS
ALL_WORKLOADS = WORKLOADS | MODELS | LOOPS | {SHALLOW_CONFORMER.name: SHALLOW_CONFORMER} | TRAINING
#: The engines that serve a single workload, training aside.
ONLY_FOR = {
    "rf_mlir_jit": "beam_search",
    "onnxruntime_unrolled": "beam_search",
    "transformers": "generation",
}
TURN_SECONDS = 0.25
# Long enough for the idle threads of the previous engine to stop spinning.
PAUSE_SECONDS = 0.25


@dataclass
class Result:
    """Either `failure` or `ms` is set."""

    failure: str | None = None
    #: The median time of a call.
    ms: float | None = None
    #: The largest difference from eager RETURNN.
    error: float = 0.0
    compile_seconds: float | None = None
    #: Relative to the bytes of the inputs and outputs.
    workspace_share: float | None = None
    #: For a model: the GFLOP of its valid products, and the best FMA rate between the turns.
    valid_gflop: float | None = None
    peak_gflops: float | None = None
    #: If memory bounds it: the GB of weights that a call reads, and the best rate of reading.
    streamed_gb: float | None = None
    peak_gb_per_second: float | None = None


@dataclass
class Options:
    threads: int
    #: The turns of each engine.
    rounds: int
    #: The seconds for one reply.
    timeout: float
    verbose: bool
    precision: str = "f32"


class Server:
    """The methods that a `Worker` calls in its process."""

    def __init__(self, engine: str, workload: str, precision: str) -> None:
        self.create = ENGINES[engine]
        self.workload = replace(ALL_WORKLOADS[workload], precision=precision)
        self.engine: Engine | None = None
        self.raw_in: Raw = {}

    def run(self, profile: str, seed: int) -> tuple[Raw, Result]:
        self.raw_in = self.workload.inputs(profile, seed)
        engine = self.engine = self.engine or self.create(self.workload)
        raw_out = engine.run(self.raw_in)
        result = Result(compile_seconds=engine.compile_seconds)
        if engine.workspace_bytes:
            data_bytes = sum(value.nbytes for value in (*self.raw_in.values(), *raw_out.values()))
            result.workspace_share = engine.workspace_bytes() / data_bytes
        return raw_out, result

    def time(self) -> list[float]:
        assert self.engine
        return self.engine.time(self.raw_in, TURN_SECONDS)


def _start(engine: str, workload: str, options: Options) -> Worker:
    # With glibc's defaults each large temporary is a fresh mapping, and page faults dominate.
    defaults = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
    settings = {"OMP_NUM_THREADS": str(options.threads), "RF_MLIR_CACHE": "off"}
    environment = defaults | peer_cache.VARIABLES | os.environ | settings
    log = sys.stderr if options.verbose else subprocess.DEVNULL
    command = [sys.executable, __file__, engine, workload, options.precision]
    return Worker(command, environment, options.timeout, log)


def measure(workload: str, profile: str, engines: list[str], options: Options) -> dict[str, Result]:
    """Eager RETURNN always takes part, as the reference. It is timed only in f32."""
    chosen = ALL_WORKLOADS[workload]
    engines = [name for name in engines if chosen.is_model or name not in ONLY_FOR_MODELS]
    if not chosen.is_training:
        engines = [name for name in engines if ONLY_FOR.get(name, workload) == workload]
    peaks, bandwidths = [], []
    results: dict[str, Result] = {}
    workers: dict[str, Worker] = {}
    expected: dict[int, Raw] = {}
    with contextlib.ExitStack() as stack:
        for engine in dict.fromkeys(["eager", *engines]):
            worker = _start(engine, workload, options)
            stack.callback(worker.close)
            try:
                errors = []
                for seed in (1, 0):  # Two sets of lengths expose an engine that keeps the first.
                    raw_out, results[engine] = worker.ask("run", profile, seed)
                    reference = expected.setdefault(seed, raw_out)
                    if chosen.has_dropout:
                        check_finite(reference | raw_out)  # Only eager gives all sizes.
                    elif options.precision != "f32":
                        errors.append(largest_norm_error(raw_out, reference))
                    else:
                        errors.append(largest_error(raw_out, reference))
                results[engine].error = max(errors, default=0.0)
                workers[engine] = worker
            except (EngineError, ValueError) as error:
                results[engine] = Result(failure=str(error))
                worker.close()
                if engine == "eager":
                    return results

        if options.precision != "f32":
            workers.pop("eager").close()
            del results["eager"]
        times: dict[str, list[float]] = {engine: [] for engine in workers}
        for _ in range(options.rounds):
            if chosen.is_model:
                time.sleep(PAUSE_SECONDS)
                peaks.append(measure_peak(options.threads, TURN_SECONDS))
            if chosen.streamed_bytes:
                bandwidths.append(measure_bandwidth(options.threads, TURN_SECONDS))
            for engine, worker in list(workers.items()):
                time.sleep(PAUSE_SECONDS)
                try:
                    times[engine] += worker.ask("time")
                except EngineError as error:
                    results[engine] = Result(failure=str(error))
                    workers.pop(engine).close()
    flops = chosen.valid_flops(chosen.inputs(profile))
    for engine in workers:
        results[engine].ms = statistics.median(times[engine])
        if flops:
            results[engine].valid_gflop, results[engine].peak_gflops = flops / 1e9, max(peaks)
        if chosen.streamed_bytes:
            results[engine].streamed_gb = chosen.streamed_bytes() / 1e9
            results[engine].peak_gb_per_second = max(bandwidths)
    return results


if __name__ == "__main__":
    import measure as module  # So that pickles name this module, not __main__.

    serve(module.Server(*sys.argv[1:]))
