"""Runs RETURNN's engine in this process."""

import contextlib

import returnn.frontend as rf
from returnn.config import Config, global_config_ctx
from returnn.datasets import init_dataset
from returnn.torch.engine import Engine

from harness import ROOT


def example_config(**changes):
    config = Config()
    config.load_file(str(ROOT / "examples" / "conformer_ctc.py"))
    config.typed_dict.update(changes)
    return config


@contextlib.contextmanager
def engine_for(config):
    with global_config_ctx(config):
        engine = Engine(config)
        try:
            yield engine
        finally:
            engine.finalize()
            rf.run_ctx.reset_run_ctx()


def train(config, step):
    """Trains with `step`. Gives the engine, and each step's losses with their norms."""
    losses = []

    def logged_step(**arguments):
        step(**arguments)
        sums = {}
        for name, loss in rf.get_run_ctx().losses.items():
            sums[name] = loss.get_summed_loss().raw_tensor.item()
            sums[f"{name} norm"] = rf.convert_to_tensor(
                loss.get_inv_norm_factor()
            ).raw_tensor.item()
        losses.append(sums)

    config.set("train_step", logged_step)
    with engine_for(config) as engine:
        datasets = [config.typed_value(name) for name in ("train", "dev")]
        engine.init_train_from_config(config, *(d and init_dataset(d) for d in datasets))
        engine.train()
    return engine, losses
