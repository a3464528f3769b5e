"""The speech that the demos and the benchmark run on."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

LIBRIVOX = Path("/usr/share/pocketsphinx/test/data/librivox")


def librivox() -> list[Path]:
    """Five sentences of "Sense and Sensibility", of 3 to 7 seconds."""
    paths = sorted(LIBRIVOX.glob("*.wav"))
    if not paths:
        raise FileNotFoundError(f"{LIBRIVOX} has no recordings; install pocketsphinx-testdata")
    return paths


def read_transcript(recording: Path) -> str:
    """From NAME.txt beside it, or from LibriVox's own list. A ValueError says why there is none."""
    if recording.resolve().parent == LIBRIVOX.resolve():
        lines = (LIBRIVOX / "transcription").read_text()
        listed = {name: text for text, name in re.findall(r"<s>(.*)</s> \((.*)\)", lines)}
        return listed[recording.stem]
    path = recording.with_suffix(".txt")
    try:
        return path.read_text(encoding="utf-8")
    except OSError as error:
        raise ValueError(f"cannot read the transcript {path}: {error.strerror}") from None
    except UnicodeError:
        raise ValueError(f"the transcript {path} is not UTF-8") from None


def save_batch(path: Path, sequences: Mapping[str, Sequence[Array]], **others: Array) -> None:
    """Writes the input of an executable. The padding is NaN or -1, which a program never reads."""
    for key, rows in sequences.items():
        lengths, dtype = np.array([len(row) for row in rows], np.int32), rows[0].dtype
        shape = len(lengths), lengths.max(), *rows[0].shape[1:]
        padded = np.full(shape, np.nan if dtype.kind == "f" else -1, dtype)
        for target, row in zip(padded, rows, strict=True):
            target[: len(row)] = row
        others |= {key: padded, f"{key}:size1": lengths}
    np.savez(path, allow_pickle=False, **others)
