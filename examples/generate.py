"""Compiles SmolLM2 with its whole decoding loop to an executable, which answers questions."""

import argparse
import sys
import time

import numpy as np
import returnn.frontend as rf
from returnn.frontend.decoder.transformer import TransformerDecoder
from returnn.tensor import Dim, Tensor, TensorDict, batch_dim
from returnn.util.basic import BehaviorVersion

import rf_mlir
import smollm
from commands import add_folder, call, make_executable, make_folder
from recordings import save_batch

QUESTIONS = ["What is the capital of France?", "Explain in two sentences what a compiler does."]

BehaviorVersion.set_min_behavior_version(30)
prompt = Dim(Tensor("prompt", [batch_dim], "int32"), name="prompt")


def make_template(vocab: Dim) -> TensorDict:
    prompts = Tensor("prompts", [batch_dim, prompt], "int32", sparse_dim=vocab)
    return TensorDict([prompts, Tensor("limit", [], "int32")])


def forward_step(*, model: TransformerDecoder, extern_data: TensorDict) -> None:
    prompts, limit = extern_data["prompts"], extern_data["limit"]
    tokens, length = smollm.generate(model, prompts, axis=prompt, limit=limit)
    rf.get_run_ctx().mark_as_output(tokens, "tokens", dims=[batch_dim, length])


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo generate", description=__doc__)
    parser.add_argument("questions", nargs="*", default=QUESTIONS)
    parser.add_argument("--limit", type=int, default=100, help="the most tokens of an answer")
    add_folder(parser)
    args = parser.parse_args()
    if not 0 < args.limit < 2**31:
        parser.error("--limit must be at least 1, and below 2^31")
    names = "smollm.mlir", "smollm", "prompts.npz", "tokens.npz"
    program, executable, inputs, outputs = (make_folder(args) / name for name in names)

    print(f"Loading {smollm.CHECKPOINT}", flush=True)
    rf.select_backend_torch()
    try:
        model, tokenizer = smollm.load_pretrained(), smollm.load_tokenizer()
    except OSError as error:
        sys.exit(f"error: cannot get {smollm.CHECKPOINT} from Hugging Face: {error}")
    prompts = [np.array(smollm.chat(tokenizer, question), np.int32) for question in args.questions]
    save_batch(inputs, {"prompts": prompts}, limit=np.array(args.limit, np.int32))

    start = time.perf_counter()
    template = make_template(model.vocab_dim)
    rf_mlir.export(forward_step, model=model, extern_data=template, path=program)
    make_executable(program, executable)
    compiled = time.perf_counter()
    call(executable, inputs, "-o", outputs)
    done = time.perf_counter()

    results = np.load(outputs)
    lengths = results["tokens:size1"]
    for question, tokens, length in zip(args.questions, results["tokens"], lengths, strict=True):
        print(f"\n> {question}\n{tokenizer.decode(tokens[:length].tolist())}")
    print(f"\nTraced, compiled and linked in {compiled - start:.1f} s.")
    print(f"{lengths.sum()} tokens took {done - compiled:.2f} s, loading included.")


if __name__ == "__main__":
    main()
