"""The workloads with their backward pass, named as in "conformer_ctc/train"."""

from dataclasses import replace

from loops import LOOPS
from models import MODELS, SHALLOW_CONFORMER
from workloads import WORKLOADS

TRAIN = "train"


def training_name(name: str) -> str:
    return f"{name}/{TRAIN}"


TRAINING = {
    training_name(name): replace(workload, name=training_name(name), is_training=True)
    for name, workload in (
        WORKLOADS | MODELS | LOOPS | {SHALLOW_CONFORMER.name: SHALLOW_CONFORMER}
    ).items()
    if workload.has_gradients
}
