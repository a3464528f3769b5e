"""Checks the workloads on the GPU against eager RETURNN, then times them beside their peers."""

import argparse
import dataclasses
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import torch

from batches import PROFILES
from engine import THREADS
from formatting import number
from gpu import CUDA, EMULATOR, ROOT, library_path, report
from gpu.engines import PEERS
from gpu.processes import (
    SANITIZER_THREADS,
    SANITIZER_TOOLS,
    Client,
    check_sanitized,
    find_sanitizer,
)
from gpu.selection import add_selection, selected
from loops import LOOPS
from peers import use_torch
from worker import EngineError


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_selection(parser)
    add = parser.add_argument
    add("--check", nargs="*", choices=PROFILES, help="default: tiny single mixed")
    add("--time", nargs="*", choices=PROFILES, help="default: mixed")
    add("--peers", nargs="*", choices=list(PEERS), default=list(PEERS), help="default: both")
    add("--mib", type=int, help="the least size of a batch with its padding; default: 1024")
    add("--sanitize", nargs="*", choices=SANITIZER_TOOLS, help="only check, under these tools")
    add("--emulator", action="store_true", help="use no GPU, and by default the tiny profile")
    add("--minutes", type=float, default=9, help="start nothing after this time; default: 9")
    add("--timeout", type=float, default=180, help="seconds for one workload; default: 180")
    add("--json", type=Path, help="also write the results to this file, as they come")
    args = parser.parse_args()
    args.names = selected(parser, args)
    if args.check is None:
        args.check = ["tiny"] if args.emulator else ["tiny", "single", "mixed"]
    if args.time is None:
        args.time = ["tiny"] if args.emulator else ["mixed"]
    if args.sanitize == []:
        args.sanitize = SANITIZER_TOOLS
    if args.mib is None:
        args.mib = 0 if args.emulator or args.sanitize else 1024
    if not (args.check or (args.time and not args.sanitize)):
        parser.error("no profile is left to run")
    return args


class Run:
    """Prints each result as it comes, and goes on after a failure."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.names = args, args.names
        self.target, self.size = EMULATOR if args.emulator else CUDA, args.mib * 2**20
        self.deadline = time.monotonic() + 60 * args.minutes
        self.client = Client(self.target, self.size, args.timeout)
        self.machine, self.bandwidth = "", 0.0
        self.passed: list[str] = []
        self.failed: list[str] = []
        self.left: list[str] = []
        self.timings: dict[str, dict[str, report.Timing]] = {}

    def find_obstacle(self) -> str | None:
        if self.target == CUDA and not torch.cuda.is_available():
            return f"PyTorch {torch.__version__} finds no CUDA GPU; --emulator runs without one"
        if self.args.sanitize and not find_sanitizer():
            return "compute-sanitizer is neither on the PATH nor in $CUDA_HOME/bin"
        for name in self.names:
            if not library_path(ROOT, self.target, name).exists():
                return f"this bundle has no {self.target} library of {name}"
        return None

    def describe(self) -> None:
        self.machine, self.bandwidth = self.client.ask("describe")
        print(f"On {self.machine}. A copy moves {number(self.bandwidth / 1e9)} GB/s.", flush=True)

    def check(self) -> None:
        for name in self.names:
            if self._may_start(job := f"check {name}"):
                try:
                    error = self.client.ask("check", name, self.args.check)
                    self._record(job, f"ok, largest error {error:.1e}", self.passed)
                except EngineError as failure:
                    self._record(job, f"FAILED: {failure}", self.failed)

    def sanitize(self) -> None:
        def run_one(tool: str, name: str) -> tuple[str, list[str]] | None:
            if not self._may_start(f"{tool} {name}"):
                return None
            try:
                check_sanitized(
                    tool, self.target, self.size, name, self.args.check, self.args.timeout
                )
            except EngineError as failure:
                return f"FAILED: {failure}", self.failed
            return "ok", self.passed

        with ThreadPoolExecutor(max(THREADS // SANITIZER_THREADS, 1)) as pool:
            jobs = {
                f"{tool} {name}": pool.submit(run_one, tool, name)
                for tool in self.args.sanitize
                for name in self.names
            }
            try:
                for job, future in jobs.items():
                    if outcome := future.result():
                        self._record(job, *outcome)
            finally:
                pool.shutdown(cancel_futures=True)

    def time(self, profile: str) -> None:
        timings = self.timings[profile] = {}
        for name in self.names:
            if self._may_start(job := f"time {name} ({profile})"):
                try:
                    # A static trace would unroll a loop, or fail on it.
                    is_loop = name.split("/")[0] in LOOPS
                    peers = [p for p in self.args.peers if p == "eager" or not is_loop]
                    timing = self.client.ask("time", name, profile, peers)
                except EngineError as failure:
                    timing = report.Timing(failures={"the run": str(failure)})
                if timing.failures:
                    self.client.close()
                timings[name] = timing
                outcomes = self.failed if timing.failures else self.passed
                self._record(job, report.progress(timing, self.bandwidth), outcomes)

    def summarize(self) -> int:
        """Gives the exit status."""
        for profile, timings in self.timings.items():
            print(f"\n### {profile}, on {self.machine}, copy {number(self.bandwidth / 1e9)} GB/s\n")
            print(report.table(timings, self.args.peers, self.bandwidth))
        print(f"\n{len(self.passed)} passed, {len(self.failed)} failed.")
        if self.failed:
            print(f"FAILED: {', '.join(self.failed)}")
        if self.left:
            print(f"Not started within {self.args.minutes:g} minutes: {', '.join(self.left)}")
        return 1 if self.failed else 3 if self.left else 0

    def _may_start(self, job: str) -> bool:
        is_late = time.monotonic() > self.deadline
        if is_late:
            self.left.append(job)
        return not is_late

    def _record(self, job: str, message: str, outcomes: list[str]) -> None:
        outcomes.append(job)
        print(f"{job}: {message}", flush=True)
        if self.args.json:
            fields = "machine", "bandwidth", "passed", "failed", "timings"
            content = {field: getattr(self, field) for field in fields}
            self.args.json.write_text(json.dumps(content, indent=1, default=dataclasses.asdict))


def main() -> int:
    args = parse_arguments()
    run = Run(args)
    if obstacle := run.find_obstacle():
        sys.exit(f"error: {obstacle}")
    use_torch()  # Builds RETURNN's native module, under a lock that a killed worker would keep.
    with closing(run.client):
        try:
            run.describe()
        except EngineError as failure:
            sys.exit(f"error: cannot use the device: {failure}")
        if args.sanitize:
            run.sanitize()
        else:
            # All checks come first, since torch.compile takes most of the time.
            if args.check:
                run.check()
            for profile in args.time:
                run.time(profile)
    return run.summarize()


if __name__ == "__main__":
    sys.exit(main())
