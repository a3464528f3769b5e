"""Starts `gpu.server`: as a worker, or under compute-sanitizer."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from gpu import ROOT
from worker import EngineError, Worker

SANITIZER_TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
#: The cores that one process under the sanitizer uses.
SANITIZER_THREADS = 2


def _command(target: str, size: int) -> list[str]:
    return [sys.executable, "-m", "gpu.server", target, str(size)]


def _environment() -> dict[str, str]:
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return os.environ | {"PYTHONPATH": path}


class Client:
    """Calls methods of `Server`, in a process that is replaced after a failure."""

    def __init__(self, target: str, size: int, timeout: float) -> None:
        self._command, self._timeout = _command(target, size), timeout
        self._worker: Worker | None = None

    def ask(self, *request: object) -> Any:
        if not self._worker:
            self._worker = Worker(self._command, _environment(), self._timeout, sys.stderr)
        try:
            return self._worker.ask(*request)
        except EngineError:
            self.close()
            raise

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None


def find_sanitizer() -> str | None:
    folders = [*os.get_exec_path(), f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin"]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders))


def check_sanitized(
    tool: str, target: str, size: int, name: str, profiles: Sequence[str], timeout: float
) -> None:
    """Raises an EngineError with the output if the check fails or the tool finds an error."""
    sanitizer = [str(find_sanitizer()), "--tool", tool, "--error-exitcode", "1"]
    # With PyTorch's pool, an access past an input would hit allocated memory.
    variables = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1", "OMP_NUM_THREADS": str(SANITIZER_THREADS)}
    with subprocess.Popen(
        [*sanitizer, "--print-limit", "3", *_command(target, size), name, *profiles],
        env=_environment() | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise EngineError(f"no result within {timeout:.0f} s") from None
    if process.returncode != 0:
        raise EngineError(f"status {process.returncode}\n{output}")
