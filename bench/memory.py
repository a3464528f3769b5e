"""The resident memory of this process, in MiB."""

import ctypes
import gc
import re
from functools import partial
from pathlib import Path
from typing import Any

MIB = 2**20


def _status_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) / 1024


def _restart_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def settle() -> float:
    """Gives the resident MiB without garbage, and has the kernel track the peak from there."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    _restart_peak()
    return _status_mib("VmRSS")


def peak() -> float:
    return _status_mib("VmHWM")


class StepMeter:
    """The most that a step in PyTorch's autograd adds from now on, with and without gradients.

    Gradients appear while activations go, so their total cannot be taken from the step's peak.
    Instead, the peak is read after each node that gives any, less those that exist by then.
    """

    def __init__(self) -> None:
        self.total = self.activations = 0.0
        self._gradient_bytes: dict[int, int] = {}
        self._start = settle()

    @property
    def gradients(self) -> float:
        return sum(self._gradient_bytes.values()) / MIB

    def end_forward_pass(self, output: Any) -> None:
        self.read()
        nodes, seen = [output.grad_fn], set[Any]()
        for node in nodes:
            following = {other for other, _ in node.next_functions if other}
            if leaves := [other.variable for other in following if hasattr(other, "variable")]:
                node.register_hook(partial(self._count, leaves))
            nodes += following - seen
            seen |= following

    def read(self) -> None:
        added = peak() - self._start
        self.total = max(self.total, added)
        self.activations = max(self.activations, added - self.gradients)
        _restart_peak()

    def _count(self, leaves: list[Any], *_: object) -> None:
        self._gradient_bytes |= {id(leaf): leaf.nbytes for leaf in leaves}
        self.read()
