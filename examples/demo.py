"""Compiles an RF program to an executable, and runs that on real speech. Needs no PyTorch.

The program takes one batch of recordings of unequal lengths. It normalizes each recording's
features, pools the frames into segments, and finds the loudest segment.
"""

import sys
import time
import wave
from pathlib import Path

import numpy as np
import numpy.typing as npt
import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, TensorDict, batch_dim
from returnn.util.basic import BehaviorVersion

import rf_mlir
from commands import call, make_executable, parse_arguments
from recordings import save_batch

FRAME_SECONDS = 0.01
FRAMES_PER_SEGMENT = 10

BehaviorVersion.set_min_behavior_version(30)
frames = Dim(Tensor("frames", [batch_dim], "int32"), name="frames")
bands = Dim(40, name="bands")
template = TensorDict([Tensor("features", [batch_dim, frames, bands], "float32")])


def forward_step(*, model: rf.Module | None, extern_data: TensorDict) -> None:
    features = extern_data["features"]
    mean, variance = rf.moments(features, axis=frames)
    normalized = (features - mean) * rf.rsqrt(variance + 1e-5)

    segments = frames.ceildiv_right(FRAMES_PER_SEGMENT)
    segment_of = rf.expand_dim(rf.range_over_dim(frames) // FRAMES_PER_SEGMENT, batch_dim)
    pooled = rf.scatter_mean(normalized, indices=segment_of, indices_dim=frames, out_dim=segments)
    loudness = rf.reduce_mean(pooled, axis=bands)

    context = rf.get_run_ctx()
    context.mark_as_output(pooled, "pooled", dims=[batch_dim, segments, bands])
    context.mark_as_output(loudness, "loudness", dims=[batch_dim, segments])
    context.mark_as_output(rf.reduce_argmax(loudness, axis=segments), "loudest", dims=[batch_dim])


def read_features(path: Path) -> npt.NDArray[np.float32]:
    """The log energies of equally wide frequency bands, in windows of 25 ms."""
    with wave.open(str(path)) as file:
        if (file.getnchannels(), file.getsampwidth()) != (1, 2):
            raise wave.Error("it is not 16-bit mono")
        rate = file.getframerate()
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 2**15
    width, step = round(2.5 * FRAME_SECONDS * rate), round(FRAME_SECONDS * rate)
    if len(samples) < width:
        raise wave.Error("it is shorter than one window")
    windows = np.lib.stride_tricks.sliding_window_view(samples, width)[::step]
    power = np.abs(np.fft.rfft(windows * np.hanning(width))) ** 2
    energies = [band.sum(axis=1) for band in np.array_split(power, bands.dimension, axis=1)]
    return np.log(np.stack(energies, axis=1) + 1e-10).astype(np.float32)


def write_batch(recordings: list[Path], path: Path) -> None:
    sequences = []
    for recording in recordings:
        try:
            sequences.append(read_features(recording))
        except (OSError, EOFError, wave.Error) as error:
            sys.exit(f"error: cannot read {recording}: {error}")
    save_batch(path, {"features": sequences})


def print_results(recordings: list[Path], inputs: Path, outputs: Path) -> None:
    lengths, results = np.load(inputs)["features:size1"], np.load(outputs)
    segment_seconds = FRAMES_PER_SEGMENT * FRAME_SECONDS
    print(f"\nThe loudness of each segment of {segment_seconds} s:")
    for row, recording in enumerate(recordings):
        count, loudest = results["loudness:size1"][row], results["loudest"][row]
        levels = np.digitize(results["loudness"][row, :count], np.linspace(-1.2, 1.2, 7))
        print(f"\n{recording.name}: {lengths[row]} frames, {count} segments")
        print("".join("▁▂▃▄▅▆▇█"[level] for level in levels))
        print(" " * loudest + f"^ loudest, at {loudest * segment_seconds:.1f} s")


def main() -> None:
    recordings, folder = parse_arguments("./dev demo", __doc__)
    names = "segments.mlir", "segments", "in.npz", "out.npz"
    program, executable, inputs, outputs = (folder / name for name in names)
    write_batch(recordings, inputs)

    start = time.perf_counter()
    rf_mlir.export(forward_step, extern_data=template, path=program)
    make_executable(program, executable)
    compile_seconds = time.perf_counter() - start
    timing = call(executable, inputs, "-o", outputs, "--time", "100")

    print_results(recordings, inputs, outputs)
    speech_seconds = np.load(inputs)["features:size1"].sum() * FRAME_SECONDS
    print(f"\nTraced, compiled and linked in {compile_seconds:.2f} s.")
    print(f"One batch with {speech_seconds:.1f} s of speech, {timing}.")


if __name__ == "__main__":
    main()
