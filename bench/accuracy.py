"""What each precision costs two pretrained models: word errors, and perplexity."""

import math
import pydoc_data.topics
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, TensorDict, batch_dim

import asr
import rf_mlir
import smollm
import wav2vec2
from batches import Array, Raw
from formatting import markdown_table
from recordings import librivox, read_transcript

PRECISIONS = ("f32", "bf16", "int8")
#: The tokens of one passage, which the model reads without any before it.
PASSAGE = 256


def _as_batch(key: str, rows: Sequence[Array]) -> Raw:
    lengths = np.array([len(row) for row in rows], np.int32)
    padded = np.stack([np.pad(row, (0, lengths.max() - len(row))) for row in rows])
    return {key: padded, f"{key}:size1": lengths}


def _edit_distance(first: Sequence[str], second: Sequence[str]) -> int:
    costs = list(range(len(second) + 1))
    for word in first:
        above, costs = costs, [costs[0] + 1]
        for i, other in enumerate(second):
            costs.append(min(above[i] + (word != other), above[i + 1] + 1, costs[i] + 1))
    return costs[-1]


def word_errors(paths: Sequence[Path], precisions: Sequence[str] = PRECISIONS) -> dict[str, int]:
    """Of wav2vec2 on some recordings, by precision."""
    rf.select_backend_torch()
    model, spellings = wav2vec2.load_pretrained(), wav2vec2.load_spellings()
    inputs = _as_batch("waveform", [asr.read_waveform(path) for path in paths])
    errors = {}
    for precision in precisions:
        results = rf_mlir.compile(
            asr.forward_step, model=model, extern_data=asr.template, precision=precision
        )(inputs)
        rows = zip(results["logits"], results["logits:size1"], strict=True)
        heard = (wav2vec2.decode(logits[:frames], spellings).split() for logits, frames in rows)
        spoken = (read_transcript(path).upper().split() for path in paths)
        errors[precision] = sum(map(_edit_distance, heard, spoken))
    return errors


def _passages(count: int) -> list[Array]:
    """In turns from two texts that each Debian with Python has."""
    texts = [Path("/usr/share/common-licenses/GFDL-1.3").read_text(encoding="utf-8")]
    texts.append(pydoc_data.topics.topics["types"])
    tokenizer = smollm.load_tokenizer()
    tokens = [np.array(tokenizer.encode(" ".join(text.split())).ids, np.int32) for text in texts]
    return [tokens[i % 2][i // 2 * PASSAGE :][:PASSAGE] for i in range(count)]


def perplexities(passages: int) -> dict[str, float]:
    """Of SmolLM2, by precision."""
    rf.select_backend_torch()
    model, rows = smollm.load_pretrained(), _passages(passages)
    time = Dim(Tensor("time", [batch_dim], "int32"), name="time")
    template = TensorDict(
        [Tensor(key, [batch_dim, time], "int32", sparse_dim=model.vocab_dim) for key in "xy"]
    )

    def step(*, model: rf.Module, extern_data: TensorDict) -> None:
        state = model.default_initial_state(batch_dims=[batch_dim])
        logits, _ = model(extern_data["x"], spatial_dim=time, state=state)
        scores = rf.gather(rf.log_softmax(logits, axis=model.vocab_dim), indices=extern_data["y"])
        rf.reduce_mean(scores, axis=[batch_dim, time]).mark_as_output("score", shape=[])

    inputs = _as_batch("x", [row[:-1] for row in rows]) | _as_batch("y", [row[1:] for row in rows])
    compile_in = partial(rf_mlir.compile, step, model=model, extern_data=template)
    return {name: math.exp(-compile_in(precision=name)(inputs)["score"]) for name in PRECISIONS}


def main() -> None:
    errors, perplexity = word_errors(librivox()), perplexities(passages=32)
    rows = [["Precision", "Word errors", "Perplexity", "Change"], ["---", *["---:"] * 3]]
    for name, value in perplexity.items():
        rows.append(
            [name, str(errors[name]), f"{value:.2f}", f"{value / perplexity['f32'] - 1:+.2%}"]
        )
    print(markdown_table(rows, []))


if __name__ == "__main__":
    main()
