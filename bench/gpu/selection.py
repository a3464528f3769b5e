"""The workloads of a bundle: the ops in all variants, and the others that need no download."""

import argparse

import workloads
from batches import VARIANTS
from loops import LOOPS
from models import MODELS

_MODELS = {
    name: model
    for name, model in (MODELS | LOOPS).items()
    if name not in ("wav2vec2", "generation")
}
WORKLOADS = workloads.WORKLOADS | _MODELS


def add_selection(parser: argparse.ArgumentParser) -> None:
    workloads.add_selection(parser, VARIANTS, others=list(_MODELS))
    parser.epilog = "Without names, the variant plain includes the models."


def selected(parser: argparse.ArgumentParser, args: argparse.Namespace) -> list[str]:
    """The ops come first, as the peers take longest to compile the models."""
    names = [name for group in workloads.selected(args).values() for name in group]
    if "plain" in args.variants:
        return names + [name for name in _MODELS if name in (args.workloads or _MODELS)]
    if _MODELS.keys() & args.workloads:
        parser.error("the models have only the variant plain")
    return names
