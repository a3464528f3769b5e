"""wav2vec 2.0 in RF against `transformers`. The first run downloads the checkpoint."""

import re

import numpy as np
import pytest
import soundfile
import soxr
import torch

import asr
import wav2vec2
from harness import call_python
from recordings import librivox


@pytest.fixture(scope="module")
def expected():
    """The logits and the transcript of the two shortest recordings, each alone, by their places.

    In float64, since in float32 `transformers` is itself up to 3e-3 off; see `wav2vec2._convert`.
    """
    import transformers

    processor = transformers.Wav2Vec2Processor.from_pretrained(wav2vec2.CHECKPOINT)
    model = transformers.Wav2Vec2ForCTC.from_pretrained(wav2vec2.CHECKPOINT).double().eval()
    results = {}
    for place in (1, 4):
        waveform, rate = soundfile.read(librivox()[place])
        inputs = processor(waveform, sampling_rate=rate, return_tensors="pt").input_values
        with torch.no_grad():
            (logits,) = model(inputs.double()).logits
        results[place] = logits.numpy(), processor.decode(logits.argmax(dim=1))
    return results


def test_demo_equals_transformers(expected, tmp_path):
    printed = call_python(asr.__file__, "--folder", tmp_path).stdout
    (tmp_path / "wav2vec2.safetensors").unlink()  # pytest keeps its folders.
    transcripts = re.findall(r"\.wav:\n  (.*)", printed)
    assert len(transcripts) == len(librivox())
    assert transcripts[1] == "HE WAS NOT AN ILL DISPOSED YOUNG MAN"

    results = np.load(tmp_path / "logits.npz")
    for place, (reference, transcript) in expected.items():
        assert transcripts[place] == transcript
        logits = results["logits"][place, : results["logits:size1"][place]]
        np.testing.assert_allclose(logits, reference, rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("container", "subtype", "rate", "gains"),
    [
        ("WAV", "PCM_16", 44_100, [1, 1]),
        ("WAV", "PCM_16", 16_000, [0, 1]),
        ("WAV", "PCM_24", 48_000, [1]),
        ("WAV", "PCM_32", 22_050, [1]),
        ("WAV", "FLOAT", 16_000, [1]),
        ("WAV", "DOUBLE", 96_000, [1]),
        ("WAVEX", "PCM_24", 48_000, [1, 1, 1, 0, 0, 0]),
        ("FLAC", "PCM_16", 16_000, [1]),
    ],
)
def test_other_formats_give_the_same_waveform(container, subtype, rate, gains, tmp_path):
    original = asr.read_waveform(librivox()[1])
    channels = soxr.resample(original, wav2vec2.SAMPLE_RATE, rate)[:, None] * gains
    soundfile.write(tmp_path / "a.wav", channels, rate, subtype, format=container)
    waveform = asr.read_waveform(tmp_path / "a.wav") / np.mean(gains)
    assert len(waveform) == len(original)
    assert np.std(waveform - original) < 0.01 * np.std(original)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read .*a.wav: No such file or directory"),
        (b"", "cannot read .*a.wav as audio: Format not recognised"),
        (b"no audio, but text", "cannot read .*a.wav as audio: Format not recognised"),
        (np.zeros(0), "a.wav lasts 0 ms, but one frame needs 25 ms"),
        (np.zeros(80), "a.wav lasts 10 ms, but one frame needs 25 ms"),
        (np.full(800, np.nan), "a.wav has samples that are NaN or infinite"),
    ],
    ids=["missing", "empty", "text", "no samples", "short", "NaN"],
)
def test_a_bad_file_is_named(content, message, tmp_path):
    path = tmp_path / "a.wav"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        soundfile.write(path, content, 8000, "FLOAT")
    with pytest.raises(ValueError, match=message):
        asr.read_waveform(path)
