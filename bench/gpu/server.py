"""The process that uses the device. An error there can spoil all later CUDA calls.

As a script, this serves a `Worker`, or with arguments checks one workload and ends.
"""

import gc
import statistics
import sys
from collections.abc import Callable, Sequence
from contextlib import closing

import returnn.frontend as rf
import torch

from batches import is_size, valid_mask
from checking import largest_error
from gpu import EMULATOR, ROOT, library_path
from gpu.devices import Device, Emulator, Gpu, Tensors
from gpu.engines import PEERS, Compiled, eager
from gpu.inputs import draw, valid_bytes
from gpu.report import OURS, Timing
from gpu.selection import WORKLOADS
from peers import use_torch
from worker import report_error, serve

ROUNDS = 3
TURN_SECONDS = 0.05


def check_results(actual: Tensors, expected: Tensors) -> float:
    """The largest error of our results, whose padding must also be zero."""
    error = largest_error(actual, expected, torch)
    for key, value in actual.items():
        padding = torch.as_tensor(~valid_mask(expected, key), device=value.device)
        if (padding & (value != 0)).any():
            raise ValueError(f"wrong result: the padding of {key} is not zero")
    return error


def check_same_bits(first: Tensors, second: Tensors) -> None:
    for key in first:
        if not torch.equal(*(raw[key].flatten().view(torch.uint8) for raw in (first, second))):
            raise ValueError(f"{key} has other bits in a second run")


class Server:
    """`size` is the bytes of a batch."""

    def __init__(self, target: str, size: int, peers_on_cpu: bool = False) -> None:
        use_torch()
        self.target, self.size = target, size
        self.device: Device = Emulator() if target == EMULATOR else Gpu(peers_on_cpu)
        rf.set_default_device(self.device.torch_device)

    def describe(self) -> tuple[str, float]:
        """The machine, and its copy bandwidth in bytes per second."""
        bandwidth = self.device.copy_bandwidth(max(self.size, 2**28))
        return f"{self.device.name}, PyTorch {torch.__version__}", bandwidth

    def check(self, name: str, profiles: Sequence[str]) -> float:
        """Gives the largest error, or raises."""
        errors = []
        with closing(self._load(name)) as ours:
            for profile in profiles:
                cases = [self._case(name, profile, seed) for seed in (0, 1)]
                earlier: dict[int, Tensors] = {}
                # In this order, a result left over from one or from two runs ago shows.
                for index in (0, 1, 1, 0):
                    batch, expected = cases[index]
                    ours.bind(batch)
                    results = ours.results(expected)
                    errors.append(check_results(results, expected))
                    check_same_bits(earlier.setdefault(index, results), results)
        with closing(self._load(name, on_host=True)) as ours:
            batch, expected = self._case(name, "tiny", 0)
            ours.bind(batch)
            errors.append(check_results(ours.results(expected), expected))
        return max(errors)

    def time(self, name: str, profile: str, peers: Sequence[str]) -> Timing:
        """Times the engines in turns, on a batch on which each agrees with eager RETURNN."""
        batch, expected = self._case(name, profile, 0)
        timing = Timing(valid_bytes=valid_bytes(batch) + valid_bytes(expected))
        with closing(self._load(name)) as ours:
            ours.bind(batch)
            check_results(ours.results(expected), expected)
            calls: dict[str, Callable[[], object]] = {OURS: ours.library.run}
            for peer in peers:
                try:
                    call = PEERS[peer](WORKLOADS[name], batch, self.device)
                    results = {k: v.cpu() if is_size(k) else v for k, v in call().items()}
                    largest_error(results, expected, torch)
                    calls[peer] = call
                except Exception as error:
                    timing.failures[peer] = report_error(error)
            times: dict[str, list[float]] = {engine: [] for engine in calls}
            for _ in range(ROUNDS):
                for engine in calls:
                    times[engine] += self.device.time(calls[engine], TURN_SECONDS)
        timing.ms = {engine: statistics.median(values) for engine, values in times.items()}
        return timing

    def _load(self, name: str, *, on_host: bool = False) -> Compiled:
        # The library allocates past PyTorch, which holds on to the memory of earlier workloads.
        gc.collect()
        torch.cuda.empty_cache()
        packed = library_path(ROOT, self.target, name)
        return Compiled(WORKLOADS[name], packed, self.device, on_host=on_host)

    def _case(self, name: str, profile: str, seed: int) -> tuple[Tensors, Tensors]:
        """A batch and eager RETURNN's results."""
        batch = draw(WORKLOADS[name], profile, seed, self.size, self.device.torch_device)
        return batch, eager(WORKLOADS[name], batch, self.device)()


def main(target: str, size: str, *check: str) -> None:
    if check:
        Server(target, int(size), peers_on_cpu=True).check(check[0], check[1:])
    else:
        serve(Server(target, int(size)))


if __name__ == "__main__":
    main(*sys.argv[1:])
