"""The start of a RETURNN config for test_distributed.py."""

import returnn.frontend as rf
from returnn.tensor import Dim, batch_dim

backend = "torch"
behavior_version = 30
task = "train"

time, features, classes = Dim(None, name="time"), Dim(5, name="features"), Dim(4, name="classes")
extern_data = {
    "data": {"dims": [batch_dim, time, features], "dtype": "float32"},
    "classes": {"dims": [batch_dim, time], "dtype": "int32", "sparse_dim": classes},
}
batch_size, max_seqs = 100, 2
num_epochs = 4
optimizer = {"class": "sgd"}
learning_rate = 0.3


def get_model(**_):
    hidden = Dim(6, name="hidden")
    layers = rf.Linear(features, hidden), rf.BatchNorm(hidden, use_mask=True), rf.tanh
    return rf.Sequential(*layers, rf.Linear(hidden, classes))


def train_step(*, model, extern_data, **_):
    logits, targets = model(extern_data["data"]), extern_data["classes"]
    loss = rf.cross_entropy(estimated=logits, estimated_type="logits", target=targets, axis=classes)
    loss.mark_as_loss("ce", use_normalized_loss=True)
