"""The speech that the demos and the benchmark run on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt

LIBRIVOX = Path("/usr/share/pocketsphinx/test/data/librivox")


def librivox() -> list[Path]:
    """Five sentences of "Sense and Sensibility", of 3 to 7 seconds."""
    paths = sorted(LIBRIVOX.glob("*.wav"))
    if not paths:
        raise FileNotFoundError(f"{LIBRIVOX} has no recordings; install pocketsphinx-testdata")
    return paths


def save_batch(path: Path, key: str, sequences: Sequence[npt.NDArray[np.float32]]) -> None:
    """Writes the input of an executable. The padding is NaN, which a program never reads."""
    lengths = np.array([len(sequence) for sequence in sequences], np.int32)
    padded = np.full((len(lengths), lengths.max(), *sequences[0].shape[1:]), np.nan, np.float32)
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    np.savez(path, allow_pickle=False, **{key: padded, f"{key}:size1": lengths})
