"""Trains a small Conformer on five recordings with RETURNN's engine, and transcribes them.

The config is conformer_ctc.py, in which one line compiles the training step.
"""

import argparse
import re
import shutil
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen

import numpy as np
from returnn.datasets.hdf import SimpleHDFWriter

import conformer_ctc
from commands import add_folder, make_folder
from demo import read_features
from recordings import librivox, read_transcript

CONFIG = Path(conformer_ctc.__file__).resolve()


def write_dataset(recordings: Iterable[Path], path: Path) -> None:
    """The features and the letters of each recording, for RETURNN's `HDFDataset`."""
    alphabet = conformer_ctc.ALPHABET
    targets = {"classes": (len(alphabet), 1, "int32")}
    with SimpleHDFWriter(str(path), conformer_ctc.bands.dimension, extra_type=targets) as writer:
        for recording in recordings:
            features, text = read_features(recording), read_transcript(recording).strip()
            letters = np.array([[alphabet.index(letter) for letter in text]], np.int32)
            writer.insert_batch(
                features[None], [len(features)], [recording.name], {"classes": letters}
            )


def run_task(task: str, folder: Path, shown: str, *options: str) -> None:
    """Runs RETURNN, and prints the lines that match `shown`. All of them go to TASK.log."""
    command = [sys.executable, "-u", "-m", "returnn", str(CONFIG), "--task", task, *options]
    print("\n$", *command, flush=True)
    log, start = folder / f"{task}.log", time.perf_counter()
    with (
        log.open("w") as file,
        Popen(command, cwd=folder, text=True, stdout=PIPE, stderr=STDOUT) as run,
    ):
        for line in run.stdout or ():
            file.write(line)
            if re.match(shown, line):
                print(line, end="", flush=True)
    if run.returncode != 0:
        sys.exit(f"error: RETURNN ended with status {run.returncode}; see {log}")
    print(f"That took {time.perf_counter() - start:.0f} s, with the start and the compilation.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo train", description=__doc__)
    add_folder(parser)
    folder = make_folder(parser.parse_args()) / "conformer_ctc"
    try:
        # RETURNN would go on from the checkpoints of an earlier run.
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        write_dataset(librivox(), folder / "train.hdf")
    except OSError as error:
        sys.exit(f"error: {error}")
    run_task("train", folder, r"Epoch \d+(: Total| evaluation)")
    run_task("forward", folder, r"\S+\.wav: ", "++load_epoch", str(conformer_ctc.num_epochs))


if __name__ == "__main__":
    main()
