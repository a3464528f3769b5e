"""Pretrained models keep their quality in bf16 and int8. The first run downloads them."""

import accuracy


def test_word_errors():
    # In f32, test_asr.py finds the transcripts of `transformers`, which have one error.
    errors = accuracy.word_errors(["bf16", "int8"])
    assert errors["bf16"] <= 1
    assert errors["int8"] <= 2


def test_perplexity():
    """On a sample this small, the rounding of int8 alone moves it by two percent either way."""
    perplexity = accuracy.perplexities(passages=2)
    assert 10 < perplexity["f32"] < 50
    assert abs(perplexity["bf16"] / perplexity["f32"] - 1) < 0.01
    assert abs(perplexity["int8"] / perplexity["f32"] - 1) < 0.06
