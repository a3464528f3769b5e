"""Trains a streaming recognizer on five recordings, and feeds them to it in chunks from C.

The model is in streaming.py, and the C program in stream.c.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import returnn.frontend as rf
import soundfile
import torch
from returnn.tensor import Dim, Tensor, batch_dim
from returnn.util.basic import BehaviorVersion

import rf_mlir
import streaming
from commands import BUILD, add_folder, call, make_folder
from recordings import Array, librivox, read_transcript

STEPS = 200


def to_batch(rows: Sequence[Array], time: Dim) -> Tensor:
    batch_dim.dyn_size_ext = rf.convert_to_tensor(len(rows))
    time.dyn_size_ext = rf.convert_to_tensor(
        np.array([len(r) for r in rows], np.int32), dims=[batch_dim]
    )
    padded = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
    return rf.convert_to_tensor(padded, dims=[batch_dim, time])


def train(model: streaming.Model, recordings: Sequence[Array], texts: Sequence[str]) -> None:
    letters = Dim(None, name="letters")
    audio = to_batch(recordings, streaming.samples)
    spelled = [np.array([streaming.ALPHABET.index(letter) for letter in text]) for text in texts]
    targets = to_batch(spelled, letters)
    targets.sparse_dim = model.classes

    @rf_mlir.jit
    def loss_per_letter() -> Tensor:
        logits, frames, _ = model(audio, streaming.samples)
        losses = rf.ctc_loss(
            logits=logits,
            targets=targets,
            input_spatial_dim=frames,
            targets_spatial_dim=letters,
            blank_index=streaming.BLANK,
        )
        return rf.reduce_sum(losses, axis=batch_dim) / sum(map(len, texts))

    parameters = [parameter.raw_tensor for parameter in model.parameters()]
    optimizer = torch.optim.Adam(parameters, lr=0.01)
    for number in range(1, STEPS + 1):
        optimizer.zero_grad()
        loss = loss_per_letter().raw_tensor
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        if number % 50 == 0:
            print(f"Step {number}: loss {loss.item():.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo stream", description=__doc__)
    add_folder(parser)
    folder = make_folder(parser.parse_args())
    try:
        paths = librivox()
    except OSError as error:
        sys.exit(f"error: {error}")
    recordings = [soundfile.read(path, dtype="int16")[0] for path in paths]
    rf.select_backend_torch()
    BehaviorVersion.set_min_behavior_version(30)
    rf.set_random_seed(0)
    model = streaming.Model()
    train(model, recordings, [read_transcript(path).strip() for path in paths])

    program, library = folder / "recognizer.mlir", folder / "librecognizer.so"
    streaming.export(model, program)
    call(BUILD / "bin" / "rf-translate", program, "--emit=shared", "-o", library)
    call("cc", Path(__file__).with_suffix(".c"), "-I", folder, library, "-o", folder / "stream")
    streams = [folder / f"{path.stem[-4:]}.raw" for path in paths]
    for recording, stream in zip(recordings, streams, strict=True):
        recording.tofile(stream)
    call(folder / "stream", program.with_suffix(".safetensors"), *streams)


if __name__ == "__main__":
    main()
