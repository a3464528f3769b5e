"""The workloads of a bundle: the ops in all variants, and the others that need no download.

Training counts as one more variant, with the sizes and layouts of `plain`.
"""

import argparse

import workloads
from batches import VARIANTS
from loops import LOOPS
from models import MODELS
from training import TRAIN, TRAINING, training_name

_MODELS = {
    name: model
    for name, model in (MODELS | LOOPS).items()
    if name not in ("wav2vec2", "generation")
}
WORKLOADS = workloads.WORKLOADS | _MODELS | TRAINING


def add_selection(parser: argparse.ArgumentParser) -> None:
    workloads.add_selection(parser, [*VARIANTS, TRAIN], others=list(_MODELS))
    parser.epilog = "Without names, the variants plain and train include the models."


def selected(parser: argparse.ArgumentParser, args: argparse.Namespace) -> list[str]:
    """The ops come first, as the peers take longest to compile the models."""
    names = [name for group in workloads.selected(args).values() for name in group]
    models = [name for name in _MODELS if name in (args.workloads or _MODELS)]
    if "plain" in args.variants:
        names += models
    if TRAIN in args.variants:
        names += map(training_name, models)
    names = [name for name in names if name in WORKLOADS]
    for name in args.workloads:
        if not any(chosen.split("/")[0] == name for chosen in names):
            known = [v for v in (*VARIANTS, TRAIN) if v == "plain" or f"{name}/{v}" in WORKLOADS]
            parser.error(f"{name} has only the variants {', '.join(known)}")
    return names
