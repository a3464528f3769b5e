"""Pretrained models keep their quality in bf16 and int8. The first run downloads them."""

import accuracy
from recordings import librivox


def test_the_shortest_recording_is_still_transcribed():
    assert accuracy.word_errors(librivox()[1:2], ["bf16", "int8"]) == {"bf16": 0, "int8": 0}


def test_perplexity():
    """The sample is far smaller than that of `./dev bench accuracy`, so int8 varies more."""
    perplexity = accuracy.perplexities(passages=2)
    assert 10 < perplexity["f32"] < 50
    assert abs(perplexity["bf16"] / perplexity["f32"] - 1) < 0.01
    assert abs(perplexity["int8"] / perplexity["f32"] - 1) < 0.06
