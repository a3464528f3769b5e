"""The example that streams audio from C."""

import difflib
import itertools

import numpy as np
import pytest
import returnn.frontend as rf
import soundfile
import torch
from returnn.tensor import Dim

import streaming
from harness import ROOT, TOOLS, call, call_python
from recordings import librivox, read_transcript

RUNTIME = ROOT / "lib/Runtime"


def transcribe_eagerly(model, recording):
    time = Dim(len(recording), name="time")
    audio = rf.convert_to_tensor(torch.tensor(recording), dims=[time])
    logits, frames, _ = model(audio, time, model.lstm.default_initial_state(batch_dims=[]))
    labels = logits.copy_transpose([frames, model.classes]).raw_tensor.argmax(1).tolist()
    letters = (label for label, _ in itertools.groupby(labels) if label != streaming.BLANK)
    return "".join(streaming.ALPHABET[label] for label in letters)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """A folder with the library, the arguments for the C program, and what that should print."""
    folder = tmp_path_factory.mktemp("stream")
    rf.set_random_seed(0)
    model, arguments, lines = streaming.Model(), [folder / "m.safetensors"], []
    for path, length in zip(librivox(), [16000, 8100, 4000, 600, 100], strict=True):
        recording = soundfile.read(path, length, 8000, dtype="int16")[0]
        arguments.append(folder / f"{length}.raw")
        recording.tofile(arguments[-1])
        lines.append(transcribe_eagerly(model, recording) if length >= streaming.WINDOW else "")
    assert np.all(np.array([len(line) for line in lines[:3]]) > 1)
    streaming.export(model, folder / "m.mlir")
    call(TOOLS / "rf-translate", "m.mlir", "--emit=shared", "-o=librecognizer.so", cwd=folder)
    return folder, arguments, lines


def build(folder, *inputs):
    call(
        "cc",
        "-Wall",
        "-Werror",
        ROOT / "examples/stream.c",
        "-I",
        folder,
        *inputs,
        "-o",
        folder / "stream",
    )
    return folder / "stream"


def test_chunks_give_the_transcript_of_the_whole(example):
    folder, arguments, lines = example
    program = build(folder, folder / "librecognizer.so")
    assert call(program, *arguments).stdout.splitlines() == lines
    with arguments[1].open("rb") as audio:
        assert call(program, arguments[0], "/dev/stdin", stdin=audio).stdout == lines[0] + "\n"
    assert "absent: No such file" in call(program, arguments[0], "absent", status=1).stderr


def test_the_demo_learns_its_recordings(tmp_path):
    demo = ROOT / "examples/stream.py", "--folder", tmp_path
    lines = call_python(*demo, OMP_NUM_THREADS="1").stdout.splitlines()
    for line, path in zip(lines[-5:], librivox(), strict=True):
        assert difflib.SequenceMatcher(None, line, read_transcript(path).strip()).ratio() > 0.9


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_it_is_clean_under_a_sanitizer(example, sanitizer):
    """The runtime is compiled anew, as a sanitizer sees only the code that it has instrumented."""
    folder, arguments, lines = example
    entries = ["--entry=start", "--entry=step"]
    call(TOOLS / "rf-translate", "m.mlir", "--emit=object", *entries, "-o=m.o", cwd=folder)
    sources = {*RUNTIME.glob("*.cpp"), RUNTIME / "Main/Library.cpp"} - {RUNTIME / "Symbols.cpp"}
    unit = folder / "runtime.cpp"
    unit.write_text("".join(f'#include "{source}"\n' for source in sorted(sources)))
    flag = f"-fsanitize={sanitizer}"
    call("c++", "-std=c++23", flag, "-I", ROOT / "include", "-c", unit, "-o", folder / "runtime.o")
    names = "create_entry_context destroy_context get_output last_error load_model release_model"
    aliases = [f"-Wl,--defsym=recognizer_{n}=rf_{n}" for n in [*names.split(), "run", "set_input"]]
    archives = [ROOT / f"build/lib/lib{name}.a" for name in ("rf_runtime", "minizip", "z")]
    objects = [folder / "m.o", folder / "runtime.o", *archives]
    program = build(folder, flag, *objects, *aliases, "-lstdc++", "-lm")
    done = call("setarch", "-R", program, *arguments)
    assert (done.stdout.splitlines(), done.stderr) == (lines, "")
