"""Compiles wav2vec 2.0 with a forced alignment, and finds when each word is spoken.

The transcript of a recording NAME.wav is in NAME.txt.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import numpy.typing as npt
import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, TensorDict, batch_dim

import asr
import automata
import rf_mlir
import wav2vec2
from commands import call, make_executable, parse_arguments
from recordings import read_transcript, save_batch

FRAME_SECONDS = 0.02

arc = Dim(Tensor("arc", [batch_dim], "int32"), name="arc")
state = Dim(Tensor("state", [batch_dim], "int32"), name="state")


def make_template(vocab: Dim) -> TensorDict:
    indexed = {"sources": state, "targets": state, "labels": vocab}
    arcs = [Tensor(key, [batch_dim, arc], "int32", sparse_dim=dim) for key, dim in indexed.items()]
    return TensorDict(
        [asr.template["waveform"], *arcs, Tensor("is_final", [batch_dim, state], "bool")]
    )


def forward_step(*, model: wav2vec2.Wav2Vec2, extern_data: TensorDict) -> None:
    logits, frames = model(extern_data["waveform"], axis=asr.samples)
    log_probs = rf.log_softmax(logits, axis=model.vocab_dim)
    tensors = (extern_data[key] for key in ("sources", "targets", "labels", "is_final"))
    graphs = automata.Automata._make([*tensors, arc, state])
    total, best, states = automata.align(log_probs, graphs, axis=frames)
    mark = rf.get_run_ctx().mark_as_output
    mark(total, "total", dims=[batch_dim])
    mark(best, "best", dims=[batch_dim])
    mark(states, "states", dims=[batch_dim, frames])
    mark(log_probs, "log_probs", dims=[batch_dim, frames, model.vocab_dim])


def spell(text: str, labels: Mapping[str, int], recording: Path) -> list[int]:
    if unknown := sorted(set(text) - set(labels)):
        raise ValueError(f"the transcript of {recording} has {unknown[0]!r}, which the model lacks")
    return [labels[letter] for letter in text]


def word_times(text: str, states: npt.NDArray[np.int32]) -> Iterator[tuple[str, float, float]]:
    """Each word, from the first frame of its first letter to the last frame of its last."""
    for word in re.finditer(r"\S+", text):
        frames = np.flatnonzero((states > 2 * word.start()) & (states < 2 * word.end()))
        yield word[0], frames[0] * FRAME_SECONDS, (frames[-1] + 1) * FRAME_SECONDS


def main() -> None:
    recordings, folder = parse_arguments("./dev demo align", __doc__)
    names = "align.mlir", "align", "transcribed.npz", "alignments.npz"
    program, executable, inputs, outputs = (folder / name for name in names)
    try:
        waveforms = [asr.read_waveform(recording) for recording in recordings]
        texts = [" ".join(read_transcript(recording).upper().split()) for recording in recordings]
        model, spellings = asr.load_model()
        labels = {spelling: label for label, spelling in spellings.items()}
        graphs = [
            automata.ctc_automaton(spell(text, labels, recording), blank=labels[""])
            for text, recording in zip(texts, recordings, strict=True)
        ]
    except ValueError as error:
        sys.exit(f"error: {error}")
    save_batch(
        inputs, {"waveform": waveforms} | {key: [g[key] for g in graphs] for key in graphs[0]}
    )

    template = make_template(model.vocab_dim)
    rf_mlir.export(forward_step, model=model, extern_data=template, path=program)
    make_executable(program, executable)
    call(executable, inputs, "-o", outputs)

    results = np.load(outputs)
    for row, (recording, text) in enumerate(zip(recordings, texts, strict=True)):
        total, best = results["total"][row], results["best"][row]
        if total == -np.inf:
            sys.exit(f"error: {recording} is too short for its transcript")
        print(f"\n{recording.name}: log-probability {total:.2f}, best path {best:.2f}")
        for word, start, end in word_times(text, results["states"][row]):
            print(f"  {start:5.2f} {end:5.2f}  {word}")


if __name__ == "__main__":
    main()
