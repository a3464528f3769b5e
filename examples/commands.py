"""The command line that the demos take, and those that they run."""

import argparse
import subprocess
import sys
from pathlib import Path

from recordings import librivox

BUILD = Path(__file__).resolve().parents[1] / "build"


def add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--folder", type=Path, default=BUILD / "demo", help="where the files go")


def make_folder(args: argparse.Namespace) -> Path:
    try:
        args.folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"error: {error}")
    return args.folder.resolve()


def parse_arguments(command: str, description: str | None) -> tuple[list[Path], Path]:
    """Gives the recordings, and a folder for the demo's files."""
    parser = argparse.ArgumentParser(prog=command, description=description)
    parser.add_argument("recordings", nargs="*", type=Path, help="default: five from LibriVox")
    add_folder(parser)
    args = parser.parse_args()
    try:
        return args.recordings or librivox(), make_folder(args)
    except OSError as error:
        sys.exit(f"error: {error}")


def call(*command: str | Path) -> str:
    """Shows and runs a command, and gives its messages."""
    print("$", *command, flush=True)
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr or f"error: {command[0]} ended with status {done.returncode}")
    return done.stderr.strip()


def make_executable(program: Path, executable: Path) -> None:
    call(BUILD / "bin" / "rf-translate", program, "--emit=exe", "-o", executable)
