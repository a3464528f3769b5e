"""SmolLM2 in RF against `transformers`. The first run downloads the checkpoint."""

import numpy as np
import pytest
import torch

import generate
import smollm
from harness import Batch, call_python


def greedy(model, prompt, limit):
    ids = torch.tensor([list(prompt)])
    options = {"do_sample": False, "max_new_tokens": limit, "attention_mask": torch.ones_like(ids)}
    return model.generate(ids, **options)[0, len(prompt) :].tolist()


def rows_of(results, key):
    rows = zip(results[key], results[f"{key}:size1"], strict=True)
    return [row[:length].tolist() for row, length in rows]


@pytest.fixture(scope="module")
def small():
    """The architecture with random weights, in `transformers` and in RF."""
    import transformers

    sizes = {"hidden_size": 24, "num_attention_heads": 6, "num_key_value_heads": 2}
    sizes |= {"intermediate_size": 20, "num_hidden_layers": 2, "vocab_size": 11}
    config = smollm.load_config() | sizes | {"initializer_range": 0.5, "rope_theta": 30}
    torch.manual_seed(7)
    theirs = transformers.LlamaForCausalLM(transformers.LlamaConfig(**config)).eval()
    for name, parameter in theirs.named_parameters():
        if "norm" in name or "embed" in name:  # These start as ones, and with zeros for `END`.
            parameter.data = torch.randn_like(parameter)
    return theirs, smollm.from_checkpoint(theirs.state_dict(), config)


def test_a_small_model_gives_the_tokens_of_transformers(small, target):
    theirs, ours = small
    lengths, b = [3, 7, 1, 4], Batch(4)
    time = b.dynamic("time", lengths)
    prompts = b.add("prompts", [b.batch, time], dtype="int32", sparse_dim=ours.vocab_dim)

    def function(prompts):
        tokens, length = smollm.generate(ours, prompts, axis=time, limit=9)
        return tokens.copy_transpose([b.batch, length])

    expected = [
        greedy(theirs, row[:n], 9) for row, n in zip(prompts.tolist(), lengths, strict=True)
    ]
    assert len(set(map(len, expected))) > 1
    assert rows_of(b.check(function, target, model=ours), "output") == expected


def test_demo_gives_the_tokens_of_transformers(tmp_path):
    import transformers

    printed = call_python(generate.__file__, "--folder", tmp_path, "--limit", "24").stdout
    (tmp_path / "smollm.safetensors").unlink()  # pytest keeps its folders.
    assert "The capital of France is Paris." in printed
    assert (tmp_path / "smollm.mlir").read_text().count("rf.while") == 1

    tokenizer = transformers.AutoTokenizer.from_pretrained(smollm.CHECKPOINT)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        smollm.CHECKPOINT, dtype=torch.float32
    )
    answers = rows_of(np.load(tmp_path / "tokens.npz"), "tokens")
    for question, answer in zip(generate.QUESTIONS, answers, strict=True):
        turn = [{"role": "user", "content": question}]
        prompt = tokenizer.apply_chat_template(turn, add_generation_prompt=True)["input_ids"]
        assert answer == greedy(model, prompt, 24)
