"""Compiles wav2vec 2.0 to an executable, and transcribes English recordings as one batch."""

import sys
import time
from pathlib import Path

import numpy as np
import returnn.frontend as rf
import soundfile
import soxr
from returnn.tensor import Dim, Tensor, TensorDict, batch_dim
from returnn.util.basic import BehaviorVersion

import rf_mlir
import wav2vec2
from commands import call, make_executable, parse_arguments
from recordings import save_batch
from wav2vec2 import FRAME_SAMPLES, SAMPLE_RATE, Floats

BehaviorVersion.set_min_behavior_version(30)
samples = Dim(Tensor("samples", [batch_dim], "int32"), name="samples")
template = TensorDict([Tensor("waveform", [batch_dim, samples], "float32")])


def forward_step(*, model: wav2vec2.Wav2Vec2, extern_data: TensorDict) -> None:
    logits, frames = model(extern_data["waveform"], axis=samples)
    rf.get_run_ctx().mark_as_output(logits, "logits", dims=[batch_dim, frames, model.vocab_dim])


def read_waveform(path: Path) -> Floats:
    """The mean of the channels at the model's rate. A ValueError says why there is none."""
    try:
        with path.open("rb") as file:
            channels, rate = soundfile.read(file, dtype="float32", always_2d=True)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except soundfile.LibsndfileError as error:
        raise ValueError(f"cannot read {path} as audio: {error.error_string}") from None
    if not np.isfinite(channels).all():
        raise ValueError(f"{path} has samples that are NaN or infinite")
    waveform = channels.mean(axis=1)
    if rate != SAMPLE_RATE:
        waveform = soxr.resample(waveform, rate, SAMPLE_RATE)
    if len(waveform) < FRAME_SAMPLES:
        given, needed = (1e3 * count / SAMPLE_RATE for count in (len(waveform), FRAME_SAMPLES))
        raise ValueError(f"{path} lasts {given:.3g} ms, but one frame needs {needed:.3g} ms")
    return waveform


def load_model() -> tuple[wav2vec2.Wav2Vec2, dict[int, str]]:
    """The model, and what each label spells."""
    print(f"Loading {wav2vec2.CHECKPOINT}", flush=True)
    rf.select_backend_torch()
    try:
        return wav2vec2.load_pretrained(), wav2vec2.load_spellings()
    except OSError as error:
        sys.exit(f"error: cannot get {wav2vec2.CHECKPOINT} from Hugging Face: {error}")


def main() -> None:
    recordings, folder = parse_arguments("./dev demo asr", __doc__)
    names = "wav2vec2.mlir", "wav2vec2", "waveforms.npz", "logits.npz"
    program, executable, inputs, outputs = (folder / name for name in names)
    try:
        waveforms = [read_waveform(recording) for recording in recordings]
    except ValueError as error:
        sys.exit(f"error: {error}")
    save_batch(inputs, {"waveform": waveforms})
    model, spellings = load_model()

    start = time.perf_counter()
    rf_mlir.export(forward_step, model=model, extern_data=template, path=program)
    make_executable(program, executable)
    compiled = time.perf_counter()
    call(executable, inputs, "-o", outputs)
    done = time.perf_counter()

    results = np.load(outputs)
    rows = zip(recordings, results["logits"], results["logits:size1"], strict=True)
    for recording, logits, frames in rows:
        print(f"\n{recording.name}:\n  {wav2vec2.decode(logits[:frames], spellings)}")
    speech_seconds = sum(map(len, waveforms)) / SAMPLE_RATE
    print(f"\nTraced, compiled and linked in {compiled - start:.1f} s.")
    print(f"{speech_seconds:.1f} s of speech took {done - compiled:.2f} s, loading included.")


if __name__ == "__main__":
    main()
