"""The workloads with their backward pass, named as in "conformer_ctc/train"."""

from dataclasses import replace

from loops import LOOPS
from models import MODELS, SHALLOW_CONFORMER
from workloads import WORKLOADS

TRAIN = "train"


def training_name(name: str, dropout: bool = False) -> str:
    return f"{name}/{TRAIN}{'+dropout' * dropout}"


TRAINING = {
    training_name(name, dropout): replace(
        workload, name=training_name(name, dropout), is_training=True, has_dropout=dropout
    )
    for name, workload in (
        WORKLOADS | MODELS | LOOPS | {SHALLOW_CONFORMER.name: SHALLOW_CONFORMER}
    ).items()
    if workload.has_gradients
    for dropout in (False, True)
}
