"""Ten ops from speech recognition practice, written in plain RF, with their inputs.

    workload = WORKLOADS["masked_mean"]  # or a variant, as in "masked_mean/time_major"
    extern_data, model, forward_step = workload.build()
    raw_in = workload.inputs("mixed")

As a script, this writes each workload as NAME.mlir, with its inputs as NAME.PROFILE.npz.
"""

import argparse
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import returnn.frontend as rf
from returnn.tensor import TensorDict

from batches import PROFILES, VARIANTS, Raw, Sampler, padded
from definition import Builder, Step, Workload, sample_seeded_frames


def _segment_pooling(b: Builder, mode: str, features: int) -> Step:
    """Pools frames into the segments of an alignment, whose labels give the ragged output dim."""
    time, segment, feature = b.ragged("time"), b.ragged("segment"), b.static("feature", features)
    b.input("data", b.batch, time, feature)
    b.input("alignment", b.batch, time, sparse_dim=segment)
    b.input("labels", b.batch, segment, sparse_dim=b.static("phone", 80))
    b.seed(b.batch, segment, feature)

    def step(inputs: TensorDict) -> None:
        scatter = rf.scatter_argmax if mode == "argmax" else partial(rf.scatter, mode=mode)
        data, alignment = inputs["data"], inputs["alignment"]
        pooled = scatter(data, indices=alignment, indices_dim=time, out_dim=segment)
        b.output(pooled, b.batch, segment, feature)

    return step


def _segment_inputs(s: Sampler, features: int) -> Raw:
    lengths = s.lengths(32, 500)
    counts = (lengths + 4) // 5
    alignment = s.rng.integers(counts.max(), size=padded("B", lengths), dtype=np.int32)
    for row, length, count in zip(alignment, lengths, counts, strict=True):
        starts = np.sort(s.rng.choice(np.arange(1, length), count - 1, replace=False))
        row[:length] = np.searchsorted(starts, np.arange(length), side="right")
    return (
        s.floats("data", "B", lengths, s.size(features))
        | s.entry("alignment", alignment, "B", lengths)
        | s.labels("labels", s.size(80), "B", counts)
        | s.seed("B", counts, s.size(features))
    )


def _label_merging(b: Builder) -> Step:
    """Adds up, in log space, the scores of all subwords that belong to one class."""
    time, vocab, classes = b.ragged("time"), b.static("vocab", 5000), b.static("classes", 500)
    b.input("data", b.batch, time, vocab)
    b.input("class_of", vocab, sparse_dim=classes)
    b.seed(b.batch, time, classes)

    def step(inputs: TensorDict) -> None:
        merged = rf.scatter_logsumexp(inputs["data"], indices=inputs["class_of"], indices_dim=vocab)
        b.output(merged, b.batch, time, classes)

    return step


def _label_merging_inputs(s: Sampler) -> Raw:
    lengths, vocab, classes = s.lengths(16, 100), s.size(5000), s.size(500)
    return (
        s.floats("data", "B", lengths, vocab)
        | s.labels("class_of", classes, vocab)
        | s.seed("B", lengths, classes)
    )


def _masked_mean(b: Builder) -> Step:
    """Utterance embedding: the average over time."""
    time, feature = b.ragged("time"), b.static("feature", 512)
    b.input("data", b.batch, time, feature)
    b.seed(b.batch, feature)
    return lambda inputs: b.output(rf.reduce_mean(inputs["data"], axis=time), b.batch, feature)


def _masked_mean_inputs(s: Sampler) -> Raw:
    lengths, features = s.lengths(32, 1000), s.size(512)
    return s.floats("data", "B", lengths, features) | s.seed(np.array(len(lengths)), features)


def _moments_norm(b: Builder) -> Step:
    """Mean and variance normalization of each utterance."""
    time, feature = b.ragged("time"), b.static("feature", 80)
    b.input("data", b.batch, time, feature)
    b.seed(b.batch, time, feature)

    def step(inputs: TensorDict) -> None:
        mean, variance = rf.moments(inputs["data"], axis=time, correction=1)
        b.output((inputs["data"] - mean) * rf.rsqrt(variance + 1e-5), b.batch, time, feature)

    return step


def _lm_interpolation(b: Builder) -> Step:
    """Linear interpolation of two language models, given their logits."""
    time, vocab = b.ragged("time"), b.static("vocab", 10_000)
    b.input("data", b.batch, time, vocab)
    b.input("other", b.batch, time, vocab)
    b.seed(b.batch, time, vocab)

    def step(inputs: TensorDict) -> None:
        first = rf.log_softmax(inputs["data"], axis=vocab) + math.log(0.7)
        second = rf.log_softmax(inputs["other"], axis=vocab) + math.log(0.3)
        b.output(rf.log_add_exp(first, second), b.batch, time, vocab)

    return step


def _lm_interpolation_inputs(s: Sampler) -> Raw:
    shape = "B", s.lengths(16, 50), s.size(10_000)
    return s.floats("data", *shape) | s.floats("other", *shape) | s.seed(*shape)


def _masked_softmax(b: Builder) -> Step:
    """Attention weights from energies with two ragged axes."""
    key = b.ragged("key")
    dims = b.batch, b.static("heads", 8), b.ragged("query"), key
    b.input("data", *dims)
    b.seed(*dims)
    return lambda inputs: b.output(rf.softmax(inputs["data"] * 0.125, axis=key), *dims)


def _masked_softmax_inputs(s: Sampler) -> Raw:
    lengths = s.lengths(16, 250)
    shape = "B", s.size(8), lengths, lengths
    return s.floats("data", *shape) | s.seed(*shape)


def _cross_entropy(b: Builder) -> Step:
    """Mean negative log-likelihood over all valid positions of the batch."""
    time, vocab = b.ragged("time"), b.static("vocab", 10_000)
    b.input("data", b.batch, time, vocab)
    b.input("targets", b.batch, time, sparse_dim=vocab)

    def step(inputs: TensorDict) -> None:
        log_probs = rf.log_softmax(inputs["data"], axis=vocab)
        losses = -rf.gather(log_probs, indices=inputs["targets"], axis=vocab)
        b.output(rf.reduce_mean(losses, axis=[b.batch, time]))
        b.output(rf.reduce_sum(losses, axis=time), b.batch, name="per_sequence")

    return step


def _cross_entropy_inputs(s: Sampler) -> Raw:
    lengths, vocab = s.lengths(32, 50), s.size(10_000)
    return s.floats("data", "B", lengths, vocab) | s.labels("targets", vocab, "B", lengths)


def _pooling(mode: str, features: int) -> Workload:
    define = partial(_segment_pooling, mode=mode, features=features)
    sample = partial(_segment_inputs, features=features)
    return Workload(f"scatter_{mode}", define, sample, has_gradients=mode != "argmax")


PLAIN_WORKLOADS = [
    _pooling("sum", 512),
    _pooling("max", 512),
    _pooling("mean", 512),
    Workload("scatter_logsumexp", _label_merging, _label_merging_inputs),
    _pooling("argmax", 256),
    Workload("masked_mean", _masked_mean, _masked_mean_inputs),
    Workload(
        "moments_norm",
        _moments_norm,
        partial(sample_seeded_frames, batch=64, longest=1500, features=80),
    ),
    Workload("log_add_exp", _lm_interpolation, _lm_interpolation_inputs),
    Workload("masked_softmax", _masked_softmax, _masked_softmax_inputs),
    Workload("cross_entropy", _cross_entropy, _cross_entropy_inputs),
]


def in_variant(workload: Workload, variant: str) -> Workload:
    name = workload.name if variant == "plain" else f"{workload.name}/{variant}"
    return replace(workload, name=name, variant=variant)


WORKLOADS = {
    varied.name: varied
    for varied in (in_variant(plain, variant) for variant in VARIANTS for plain in PLAIN_WORKLOADS)
}


def add_selection(
    parser: argparse.ArgumentParser, variants: Sequence[str], others: Sequence[str] = ()
) -> None:
    """Adds the arguments that `selected` reads. `variants` is the default.

    `others` are further names, which are left to the caller.
    """
    ops = [workload.name for workload in PLAIN_WORKLOADS]
    names = [*ops, *others]

    def known(name: str) -> str:
        if name not in names:
            message = f"unknown workload {name}; the known ones are {', '.join(names)}"
            raise argparse.ArgumentTypeError(message)
        return name

    everything = f"default: all of {', '.join(ops)}"
    if others:
        everything += f"; also known: {', '.join(others)}"
    parser.add_argument("workloads", nargs="*", type=known, help=everything)
    choices = list(dict.fromkeys([*VARIANTS, *variants]))
    parser.add_argument("--variants", nargs="+", choices=choices, default=variants)


def selected(args: argparse.Namespace) -> dict[str, list[str]]:
    """The names of the chosen workloads, by variant."""
    chosen = [w for w in PLAIN_WORKLOADS if w.name in args.workloads or not args.workloads]
    return {variant: [in_variant(w, variant).name for w in chosen] for variant in args.variants}


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes the workloads as .mlir and .npz files.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--profiles", nargs="*", choices=PROFILES, default=["mixed"])
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["plain"])
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for workload in WORKLOADS.values():
        if workload.variant in args.variants:
            stem = args.folder / workload.name.replace("/", ".")
            workload.export(Path(f"{stem}.mlir"))
            for profile in args.profiles:
                np.savez(f"{stem}.{profile}.npz", allow_pickle=False, **workload.inputs(profile))


if __name__ == "__main__":
    main()
