"""A recognizer that takes audio in chunks, as three entry points over one set of weights.

`main` labels whole recordings in a batch, `start` gives the state before the first sample, and
`step` labels the frames that a further chunk completes.
"""

import string
from pathlib import Path

import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, TensorDict, batch_dim

import rf_mlir

ALPHABET = " " + string.ascii_lowercase
BLANK = len(ALPHABET)
WINDOW, HOP = 512, 320

samples = Dim(Tensor("samples", [batch_dim], "int32"), name="samples")
chunk, pending = (Dim(Tensor(name, [], "int32"), name=name) for name in ("chunk", "pending"))
bands, hidden = Dim(40, name="bands"), Dim(128, name="hidden")


class Model(rf.Module):
    def __init__(self) -> None:
        super().__init__()
        self.classes = Dim(BLANK + 1, name="classes")
        self.norm = rf.LayerNorm(bands)
        self.lstm = rf.LSTM(bands, hidden)
        self.output = rf.Linear(hidden, self.classes)

    def __call__(
        self, audio: Tensor, time: Dim, state: rf.LstmState | None = None
    ) -> tuple[Tensor, Dim, rf.LstmState]:
        features, frames = rf.audio.log_mel_filterbank_from_raw(
            rf.cast(audio, "float32") / 32768,
            in_spatial_dim=time,
            out_dim=bands,
            window_len=WINDOW / 16000,
            step_len=HOP / 16000,
        )
        state = state or self.lstm.default_initial_state(batch_dims=[batch_dim])
        encoded, state = self.lstm(self.norm(features), state=state, spatial_dim=frames)
        return self.output(encoded), frames, state


def mark_state(audio: Tensor, state: rf.LstmState) -> None:
    for key, tensor in {"audio": audio, "h": state.h, "c": state.c}.items():
        tensor.mark_as_output(f"state.{key}", shape=tensor.dims)


def main(*, model: Model, extern_data: TensorDict) -> None:
    logits, frames, _ = model(extern_data["audio"], samples)
    rf.reduce_argmax(logits, axis=model.classes).mark_as_output("labels", shape=[batch_dim, frames])


def start(*, model: Model, extern_data: TensorDict) -> None:
    nothing = rf.zeros([Dim(0, name="nothing")], dtype="int16")
    mark_state(nothing, model.lstm.default_initial_state(batch_dims=[]))


def step(*, model: Model, extern_data: TensorDict) -> None:
    audio, time = rf.concat((extern_data["state.audio"], pending), (extern_data["audio"], chunk))
    state = rf.LstmState(h=extern_data["state.h"], c=extern_data["state.c"])
    logits, frames, state = model(audio, time, state)
    rf.reduce_argmax(logits, axis=model.classes).mark_as_output("labels", shape=[frames])
    rest, _ = rf.slice(audio, axis=time, start=frames.get_size_tensor() * HOP)
    mark_state(rest, state)


def export(model: Model, path: Path) -> None:
    state = [Tensor(f"state.{key}", [hidden], "float32") for key in "hc"]
    state.append(Tensor("state.audio", [pending], "int16"))
    rf_mlir.export(
        {"main": main, "start": start, "step": step},
        model=model,
        extern_data={
            "main": TensorDict([Tensor("audio", [batch_dim, samples], "int16")]),
            "start": TensorDict(),
            "step": TensorDict([Tensor("audio", [chunk], "int16"), *state]),
        },
        path=path,
    )
