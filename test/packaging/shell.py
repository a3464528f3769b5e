"""Runs commands as a user would who has only an installed package."""

import functools
import os
import shlex
import subprocess
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pages import ROOT

UNSHARE = ["unshare", "--map-root-user", "--mount"]


@functools.cache
def can_hide() -> bool:
    probe = subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "none", ROOT], capture_output=True)
    if probe.returncode != 0:
        warnings.warn(
            "without mount namespaces, the checkout and MLIR stay within reach: "
            + probe.stderr.decode(),
            stacklevel=1,
        )
    return probe.returncode == 0


def hide(path: Path) -> str:
    source = "-t tmpfs none" if path.is_dir() else "--bind /dev/null"
    return f"mount {source} {shlex.quote(str(path))}\n"


@dataclass
class Shell:
    """Bash in `folder`, with the tools of `prefix`. It sees neither the checkout nor `hidden`."""

    prefix: Path
    folder: Path
    hidden: Sequence[Path] = ()

    def start(self, script: str) -> subprocess.Popen:
        path = [p for p in os.get_exec_path() if not Path(p).is_relative_to(ROOT)]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")} | {
            "PATH": os.pathsep.join([f"{self.prefix}/bin", *path]),
            "PREFIX": str(self.prefix),
            "RF_MLIR_CACHE": "off",
        }
        command = ["bash", "-euo", "pipefail", "-c"]
        if can_hide():
            command = UNSHARE + command
            script = "".join(map(hide, [ROOT, *self.hidden])) + script
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([*command, script], cwd=self.folder, env=environment, **pipes)

    def run(self, script: str, stdin: str = "", status: int = 0) -> str:
        """Returns the standard output, or the standard error for a `status` other than 0."""
        process = self.start(script)
        output, errors = (text.decode() for text in process.communicate(stdin.encode()))
        assert process.returncode == status, f"{script}\n{output}\n{errors}"
        return errors if status else output
