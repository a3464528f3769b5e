"""A RETURNN config: a small Conformer that learns to spell the recordings in train.hdf with CTC.

`./dev demo train` writes that file, and runs RETURNN's tasks "train" and "forward" on this config.
"""

import string
from typing import Any

import returnn.frontend as rf
from returnn.forward_iface import ForwardCallbackIface
from returnn.frontend.encoder.conformer import ConformerConvSubsample, ConformerEncoder
from returnn.tensor import Dim, Tensor, TensorDict, batch_dim

import rf_mlir

backend = "torch"
behavior_version = 30
task = "train"
device = "cpu"
model = "model/epoch"
learning_rate_file = "learning_rates"

ALPHABET = " " + string.ascii_lowercase
BLANK = len(ALPHABET)
frames, letters = Dim(None, name="frames"), Dim(None, name="letters")
bands, alphabet = Dim(40, name="bands"), Dim(len(ALPHABET), name="alphabet")
extern_data = {
    "data": {"dims": [batch_dim, frames, bands], "dtype": "float32", "feature_dim": bands},
    "classes": {"dims": [batch_dim, letters], "dtype": "int32", "sparse_dim": alphabet},
}
dev = forward_data = {"class": "HDFDataset", "files": ["train.hdf"], "cache_byte_size": 0}
train = dev | {"seq_ordering": "random", "repeat_epoch": 10}
torch_dataloader_opts = {"num_workers": 0}
batch_size = 1500

num_epochs = 8
# With a smaller epsilon, Adam takes full steps on gradients that are only rounding errors.
optimizer = {"class": "adam", "epsilon": 1e-5}
learning_rates = [0.004] * 6 + [0.001] * 2
gradient_clip_global_norm = 5.0
dropout = 0.05
specaugment = True


class Model(rf.Module):
    def __init__(self) -> None:
        super().__init__()
        self.classes = alphabet + 1
        self.encoder = ConformerEncoder(
            bands,
            Dim(64, name="model"),
            num_layers=2,
            input_layer=ConformerConvSubsample(
                bands, out_dims=[Dim(8, name="channels")], filter_sizes=[(5, 3)], strides=[(3, 2)]
            ),
            ff_dim=Dim(128, name="hidden"),
            conv_kernel_size=9,
            num_heads=2,
            input_dropout=dropout,
            dropout=dropout,
            att_dropout=dropout,
        )
        self.output = rf.Linear(self.encoder.out_dim, self.classes)

    def __call__(self, features: Tensor) -> tuple[Tensor, Dim]:
        mean, variance = rf.moments(features, axis=frames)
        features = (features - mean) * rf.rsqrt(variance + 1e-5)
        if specaugment:
            features = rf.audio.specaugment(
                features, spatial_dim=frames, feature_dim=bands, max_consecutive_spatial_dims=5
            )
        encoded, steps = self.encoder(features, in_spatial_dim=frames)
        return self.output(encoded), steps


def get_model(**_: Any) -> Model:
    return Model()


def train_step(*, model: Model, extern_data: TensorDict, **_: Any) -> None:
    logits, steps = model(extern_data["data"])
    loss = rf.ctc_loss(
        logits=logits,
        targets=extern_data["classes"],
        input_spatial_dim=steps,
        targets_spatial_dim=letters,
        blank_index=BLANK,
    )
    loss.mark_as_loss(
        "ctc", custom_inv_norm_factor=letters.get_size_tensor(), use_normalized_loss=True
    )


def forward_step(*, model: Model, extern_data: TensorDict, **_: Any) -> None:
    logits, steps = model(extern_data["data"])
    labels, length = rf.ctc_greedy_decode(
        logits, in_spatial_dim=steps, blank_index=BLANK, wb_target_dim=model.classes
    )
    labels.mark_as_output("labels", shape=[batch_dim, length])


class PrintTranscripts(ForwardCallbackIface):
    def process_seq(self, *, seq_tag: str, outputs: TensorDict) -> None:
        print(f"{seq_tag}: {''.join(ALPHABET[label] for label in outputs['labels'].raw_tensor)}")


forward_callback = PrintTranscripts

train_step = rf_mlir.jit(train_step)
forward_step = rf_mlir.jit(forward_step)
