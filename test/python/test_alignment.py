"""The forward score and the Viterbi alignment of the example, against PyTorch and NumPy."""

import re
from itertools import groupby

import numpy as np
import pytest
import torch
from returnn.tensor import Dim

import align
import automata
import wav2vec2
from harness import Batch, assert_close, call_python
from recordings import librivox, read_transcript


def check(log_probs, labels, total, best, states):
    """For one sequence, with 0 as the blank."""
    log_probs, sizes = log_probs.astype(np.float64), ([len(log_probs)], [len(labels)])
    arguments = torch.tensor(log_probs)[:, None], torch.tensor([labels], dtype=torch.int64), *sizes
    assert total == pytest.approx(-torch.ctc_loss(*arguments, reduction=0).item(), abs=1e-3)
    # At a low temperature, the best path has all the weight.
    cold = -torch.ctc_loss(arguments[0] * 1e6, *arguments[1:], reduction=0).item() / 1e6
    assert best == pytest.approx(cold, abs=1e-3)
    path = [labels[state // 2] if state % 2 else 0 for state in states]
    assert [label for label, _ in groupby(path) if label] == labels
    assert log_probs[np.arange(len(path)), path].sum() == pytest.approx(best, abs=1e-3)


def test_each_sequence_has_its_own_automaton(target):
    transcripts, lengths, vocab = (
        [[1, 2, 2, 3], [], [3], [1, 1]],
        [9, 3, 1, 2],
        Dim(4, name="vocab"),
    )
    graphs = [automata.ctc_automaton(labels, blank=0) for labels in transcripts]
    b = Batch(len(lengths))
    time = b.dynamic("time", lengths)
    arc, state = (b.dynamic(key, [len(g[key]) for g in graphs]) for key in ("labels", "is_final"))
    log_probs = b.add("log_probs", [b.batch, time, vocab])
    for key, indexed in {
        "sources": state,
        "targets": state,
        "labels": vocab,
        "is_final": None,
    }.items():
        dim, dtype = (arc, "int32") if indexed else (state, "bool")
        rows = [np.resize(graph[key], b.extent(dim)) for graph in graphs]
        b.add(key, [b.batch, dim], rows, dtype, indexed)

    def function(log_probs, **tensors):
        graphs = automata.Automata(**tensors, arc=arc, state=state)
        total, best, states = automata.align(log_probs, graphs, axis=time)
        return total, best, states.copy_transpose([b.batch, time])

    results = b.run(function, target)
    total, best, states = (results[key].numpy() for key in "012")
    for row, length in enumerate(lengths[:3]):
        check(
            log_probs[row, :length], transcripts[row], total[row], best[row], states[row, :length]
        )
    assert_close([total[3], best[3]], [-np.inf] * 2)  # A repeated label needs a blank between.


def test_demo_aligns_the_transcripts(tmp_path):
    printed = call_python(align.__file__, "--folder", tmp_path).stdout
    (tmp_path / "align.safetensors").unlink()  # pytest keeps its folders.
    texts = [read_transcript(path).strip().upper() for path in librivox()]
    labels = {spelling: label for label, spelling in wav2vec2.load_spellings().items()}
    results = np.load(tmp_path / "alignments.npz")
    for row, (text, frames) in enumerate(zip(texts, results["states:size1"], strict=True)):
        scores = results["total"][row], results["best"][row]
        spelled = [labels[letter] for letter in text]
        check(results["log_probs"][row, :frames], spelled, *scores, results["states"][row, :frames])

    for text, section in zip(texts, printed.split(".wav: ")[1:], strict=True):
        lines = re.findall(r"^ +([\d.]+) +([\d.]+)  (\S+)$", section, re.MULTILINE)
        assert [word for *_, word in lines] == text.split()
        times = [float(time) for *span, _ in lines for time in span]
        assert times == sorted(set(times))


def test_a_bad_transcript_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"cannot read the transcript .*a\.txt"):
        read_transcript(tmp_path / "a.wav")
    with pytest.raises(ValueError, match=r"a\.wav has '7', which the model lacks"):
        align.spell("A7", {"A": 1}, tmp_path / "a.wav")
