"""The Python tests of this folder are pytest files, each of which lit runs as one test."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from targets import TARGETS


@dataclass
class Tool:
    """rf-run with its program, or an executable. Both take the same arguments."""

    command: list[str]
    # Where it looks for its weights.
    weights: Path

    def succeeds(self, *arguments: str | Path) -> str:
        done = self._run(arguments)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def fails(self, *arguments: str | Path) -> str:
        done = self._run(arguments)
        assert (done.returncode, done.stdout) == (1, "")
        assert done.stderr.startswith("error: ")
        return done.stderr.removeprefix("error: ").strip()

    def _run(self, arguments) -> subprocess.CompletedProcess:
        command = [*self.command, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="session", params=["interpreter", "compiled"])
def prepare(request, tmp_path_factory):
    def tool_for(name: str) -> Tool:
        folder = tmp_path_factory.mktemp(name)
        program = Path(shutil.copy(Path(__file__).parent / f"Inputs/{name}.mlir", folder))
        command = TARGETS[request.param](program, "main", folder)
        stem = program if command[0] == "rf-run" else Path(command[0])
        return Tool(command, stem.with_suffix(".safetensors"))

    return tool_for


@pytest.fixture(scope="session")
def pool(prepare) -> Tool:
    return prepare("pool")


@pytest.fixture(scope="session")
def scale(prepare) -> Tool:
    return prepare("scale")


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def inputs() -> dict[str, np.ndarray]:
    """For pool.mlir."""
    padding = [np.nan, np.nan]
    return {
        "data": np.array([[[1, 2], [3, 4], [5, 6]], [[7, 8], padding, padding]], np.float32),
        "classes": np.array([[1, 0, 1], [0, 99, 99]], np.int32),
        "data:size1": np.array([3, 1], np.int32),
    }
