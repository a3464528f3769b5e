"""Prints what models cost besides time: seconds to compile, distinct kernels, and memory."""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import ours
import peer_cache
import rf_mlir
from batches import PROFILES
from c_api import Library
from engine import THREADS, Run
from formatting import markdown_table, number
from gradients import in_autograd
from measure import ALL_WORKLOADS, ENGINES
from memory import MIB, StepMeter, peak, settle
from models import MODELS, SHALLOW_CONFORMER
from peers import run_forward, use_torch
from training import TRAINING, training_name
from worker import EngineError, Worker, serve

#: By title: a profile, and the factor on the length of its sequence.
BATCHES = {"mixed": ("mixed", 1), "single": ("single", 1), "10 x single": ("single", 10)}


class Server:
    """The methods that a `Worker` calls, each in a process of its own."""

    def __init__(self, name: str) -> None:
        self.workload = ALL_WORKLOADS[name]

    def compile_seconds(self) -> float | None:
        return ours.from_python(self.workload).compile_seconds

    def export(self, program: Path) -> None:
        self.workload.export(program)

    def memory(self, engine: str, program: Path, profile: str, scale: int) -> list[float]:
        """In MiB: the peak of loading, what stays after it, and what a call adds to that."""
        tiny, batch = self.workload.inputs("tiny"), self.workload.inputs(profile, scale=scale)
        if engine != "library":  # The code of PyTorch and of the compiler is no part of a model.
            use_torch()
            small = ALL_WORKLOADS["masked_softmax"]
            ENGINES[engine](small).run(small.inputs("tiny"))
        empty = settle()
        run = self._load(engine, program)
        run(tiny)  # Reads all weights, and does what an engine leaves to its first call.
        loading, loaded = peak(), settle()
        run(batch)
        return [loading - empty, loaded - empty, peak() - loaded]

    def step_memory(self, engine: str, profile: str) -> list[float]:
        """In MiB: the gradients, and what a training step adds with and without them."""
        torch = use_torch()
        template, model, step = self.workload.build()
        step = step if engine == "eager" else rf_mlir.jit(step)
        forward = partial(run_forward, (template, model, step))
        tiny, batch = (
            {key: torch.from_numpy(value) for key, value in self.workload.inputs(name).items()}
            for name in ("tiny", profile)
        )
        # What stays in use cannot serve the measured step: the gradients of a first step, and
        # the workspace of a second one, which ends before its backward pass.
        held = [in_autograd(forward, template, model)(tiny)]
        with torch.enable_grad():
            held.append(forward(tiny))
        meter = StepMeter()

        def watched(raw_in: dict[str, Any]) -> dict[str, Any]:
            raw_out = forward(raw_in)
            meter.end_forward_pass(raw_out["output"])
            return raw_out

        held.append(in_autograd(watched, template, model)(batch))
        meter.read()
        return [meter.gradients, meter.total, meter.activations]

    def _load(self, engine: str, program: Path) -> Run:
        if engine != "library":
            return ENGINES[engine](self.workload).run
        library = Library(program.with_suffix(".so"), THREADS, program.with_suffix(".safetensors"))

        def run(raw_in: dict[str, Any]) -> dict[str, Any]:
            library.set_inputs(raw_in)
            library.run()
            return {}  # The results stay in the context.

        return run


def count_kernels(program: Path) -> int:
    """The functions with a body after `--rf-to-linalg`, but for the host's."""
    command = ours.TRANSLATE.with_name("rf-opt"), program, "--rf-to-linalg"
    text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return len(re.findall(r"^ *func\.func .*\{$", text, re.MULTILINE)) - 1


def _ask(name: str, folder: Path, *request: object) -> Any:
    """Asks a `Server` in a new process, whose cache of compiled code is in `folder`."""
    # With a fixed threshold, malloc gives large blocks back, so resident memory is live memory.
    settings = {"MALLOC_MMAP_THRESHOLD_": "65536", "RF_MLIR_CACHE": str(folder / "cache")}
    command = [sys.executable, __file__, "--serve", name]
    worker = Worker(command, peer_cache.VARIABLES | os.environ | settings, 600, subprocess.DEVNULL)
    with contextlib.closing(worker):
        return worker.ask(*request)


class Footprint:
    """Measures one model, with its files and a cache that starts empty in `folder`."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder, self.program = name, folder, folder / "model.mlir"
        self._ask("export", self.program)

    def compile_row(self) -> list[str]:
        cold, cached = self._ask("compile_seconds"), self._ask("compile_seconds")
        return [self.name, f"{cold:.2f}", f"{cached:.2f}", str(count_kernels(self.program))]

    def memory_rows(self, engines: list[str]) -> Iterator[list[str]]:
        if "library" in engines:
            ours.translate(self.program, self.program.with_suffix(".so"), "--emit=shared")
        weights = self.program.with_suffix(".safetensors").stat().st_size / MIB
        for engine in engines:
            runs = [self._ask("memory", engine, self.program, *batch) for batch in BATCHES.values()]
            figures = weights, *runs[0][:2], *(run[2] for run in runs)
            yield [self.name, engine, *map(number, figures)]

    def _ask(self, *request: object) -> Any:
        return _ask(self.name, self.folder, *request)


def training_rows(name: str, profiles: list[str], folder: Path) -> Iterator[list[str]]:
    for profile in profiles:
        eager, own = (
            _ask(training_name(name), folder, "step_memory", engine, profile)
            for engine in ("eager", "rf_mlir_jit")
        )
        figures = *eager[:2], own[1], eager[2], own[2]
        yield [name, profile, *map(number, figures), f"{own[2] / eager[2]:.0%}"]


def print_training(name: str, profiles: list[str]) -> None:
    header = ["Model", "Batch", "Gradients", "Step, eager", "Step, rf_mlir_jit"]
    header += ["Activations, eager", "Activations, rf_mlir_jit", "Share"]
    rows = [header, ["---", "---", *["---:"] * 6]]
    with tempfile.TemporaryDirectory() as folder:
        try:
            rows += training_rows(name, profiles, Path(folder))
        except EngineError as error:
            sys.exit(f"error: {name}: {error}")
    print(f"### Memory of a training step in MiB, {THREADS} threads\n\n{markdown_table(rows, [])}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench footprint", description=__doc__)
    engines = ["eager", "library", "rf_mlir"]
    names = [*MODELS, SHALLOW_CONFORMER.name]
    parser.add_argument("model", nargs="?", choices=names, default="conformer_ctc")
    parser.add_argument(
        "--engines", nargs="*", choices=engines, default=engines, help="whose memory to measure"
    )
    parser.add_argument(
        "--train",
        nargs="*",
        choices=PROFILES,
        help="only measure the memory of a training step, by default on mixed and bucketed",
    )
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.train is not None and training_name(args.model) not in TRAINING:
        parser.error(f"--train does not work with {args.model}")
    return args


def main() -> None:
    args = parse_arguments()
    if args.serve:
        serve(Server(args.serve))
        return
    if args.train is not None:
        print_training(args.model, args.train or ["mixed", "bucketed"])
        return

    compiles = [["Model", "Cold (s)", "Cached (s)", "Kernels"], ["---", *["---:"] * 3]]
    memory = [["Model", "Engine", "Weight file", "Peak of loading", "Loaded", *BATCHES]]
    memory.append(["---", "---", *["---:"] * 6])
    beside = [SHALLOW_CONFORMER.name] if args.model == "conformer_ctc" else []
    for name in [args.model, *beside]:
        with tempfile.TemporaryDirectory() as folder:
            try:
                footprint = Footprint(name, Path(folder))
                compiles.append(footprint.compile_row())
                memory += footprint.memory_rows(args.engines if name == args.model else [])
            except (EngineError, RuntimeError) as error:
                sys.exit(f"error: {name}: {error}")
    print(f"### Compiling\n\n{markdown_table(compiles, [])}\n")
    print(f"### Memory in MiB, {THREADS} threads\n\n{markdown_table(memory, [])}")


if __name__ == "__main__":
    main()
