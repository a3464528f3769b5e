"""RETURNN's engine under torchrun: the config of docs/training.md, in two processes on the CPU."""

from pathlib import Path

import numpy as np
import returnn.frontend as rf
import torch
from returnn.datasets.hdf import SimpleHDFWriter
from returnn.tensor import TensorDict
from returnn.torch.data.extern_data import raw_dict_to_extern_data
from returnn.torch.data.pipeline import collate_batch
from returnn.torch.frontend.bridge import rf_module_to_pt_module

import distributed_config as config
from doc_pages import blocks_of
from harness import call_python

# Each rank notes its first parameters, its batches and its last parameters.
ON_THE_CPU = """
import copy, os, torch
from returnn.torch.frontend.bridge import rf_module_to_pt_module

device, torch_distributed = "cpu", {"backend": "gloo", "timeout_sec": 300}
train["use_worker_proc"], torch_dataloader_opts = False, {"num_workers": 0}
jitted, notes = train_step, {"batches": []}


def train_step(*, model, extern_data, **others):
    notes.setdefault("first", copy.deepcopy(rf_module_to_pt_module(model).state_dict()))
    tags = [str(tag) for tag in extern_data["seq_tag"].raw_tensor]
    notes["batches"].append((rf.get_run_ctx().epoch, tags))
    jitted(model=model, extern_data=extern_data, **others)


def epoch_end(*, model, **_):
    last = {"last": rf_module_to_pt_module(model).state_dict(), "compilations": jitted.compilations}
    torch.save(notes | last, f"rank{os.environ['RANK']}.pt")
"""


def write_files(folder):
    """Of equal size, so that no rank has to drop batches. Gives the sequences by their tags."""
    rng, sequences = np.random.default_rng(0), {}
    folder.mkdir()
    targets = {"classes": (config.classes.dimension, 1, "int32")}
    for file in range(8):
        with SimpleHDFWriter(str(folder / f"{file}.hdf"), 5, extra_type=targets) as writer:
            for number, length in enumerate([1 + file, 12 - file, 3, 6]):
                data = rng.standard_normal((1, length, 5), np.float32)
                classes = rng.integers(4, size=(1, length), dtype=np.int32)
                writer.insert_batch(data, [length], [f"{file}/{number}"], {"classes": classes})
                sequences[f"{file}/{number}"] = {"data": data[0], "classes": classes[0]}
    return sequences


def train_alone(first, batches):
    """Eager steps, each on the batches of all ranks. As under DDP, rank 0's statistics stay."""
    model, template = config.get_model(), TensorDict()
    template.update(config.extern_data, auto_convert=True)
    module = rf_module_to_pt_module(model)
    module.load_state_dict(first)
    optimizer = torch.optim.SGD(module.parameters(), config.learning_rate)
    for step in batches:
        optimizer.zero_grad()
        statistics = {name: buffer.clone() for name, buffer in module.named_buffers()}
        for batch in reversed(step):
            module.load_state_dict(statistics, strict=False)
            inputs = raw_dict_to_extern_data(
                collate_batch(batch), extern_data_template=template, device="cpu"
            )
            rf.init_train_step_run_ctx()
            config.train_step(model=model, extern_data=inputs)
            (rf.get_run_ctx().total_loss().raw_tensor / len(step)).backward()
        optimizer.step()
    return module


def test_two_ranks_see_each_sequence_once_and_end_like_one_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(rf.run_ctx, "_run_ctx", None)
    sequences = write_files(tmp_path / "train")
    documented = [code for language, code in blocks_of("docs/training.md") if language == "python"]
    parts = Path(config.__file__).read_text(), "import rf_mlir", documented[-1], ON_THE_CPU
    Path("config.py").write_text("\n".join(parts))
    call_python(
        *("-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"),
        *("--nproc-per-node", "2", "-m", "returnn", "config.py"),
        GLOO_SOCKET_IFNAME="lo",
        OMP_NUM_THREADS="1",
    )
    ranks = [torch.load(f"rank{rank}.pt") for rank in range(2)]

    assert [rank["compilations"] for rank in ranks] == [1, 1]
    for sub_epochs in [(1, 2), (3, 4)]:
        batches = [tags for rank in ranks for epoch, tags in rank["batches"] if epoch in sub_epochs]
        assert sorted(tag for tags in batches for tag in tags) == sorted(sequences)

    steps = zip(*(rank["batches"] for rank in ranks), strict=True)
    batches = [[[sequences[tag] for tag in tags] for _, tags in step] for step in steps]
    alone = train_alone(ranks[0]["first"], batches)
    torch.testing.assert_close(ranks[0]["last"], alone.state_dict(), rtol=1e-4, atol=1e-5)
    for name, _ in alone.named_parameters():
        assert torch.equal(ranks[0]["last"][name], ranks[1]["last"][name])
