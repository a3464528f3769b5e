"""Seeded chains of layers and views, wide enough for the compiler to move views into weights."""

import random

import pytest
import returnn.frontend as rf
from returnn.tensor import Dim

from harness import Batch

SIZES = [4, 16, 24, 32, 48, 64, 96, 130]


class Chain(rf.Module):
    """Each `add_` method appends a function of a tensor over `time` and the static `dims`."""

    def __init__(self, seed, time, dims):
        super().__init__()
        self.random, self.time, self.dims = random.Random(seed), time, dims
        self.layers, self.steps = rf.ModuleList(), []
        kinds = [name for name in dir(self) if name.startswith("add_")] + ["add_linear"] * 4
        for _ in range(self.random.randint(3, 8)):
            getattr(self, self.random.choice(kinds))()

    def __call__(self, x):
        for step in self.steps:
            x = step(x)
        return x

    def layer(self, module):
        self.layers.append(module)
        return module

    def swap(self, *sizes):
        """Replaces one of the dims by new ones, whose sizes may be functions of its size."""
        old = self.dims.pop(self.random.choice([-1, -1, 0]))
        sizes = [size(old.dimension) if callable(size) else size for size in sizes]
        new = [Dim(size, name=f"d{len(self.steps)}") for size in sizes]
        self.dims += new
        return old, *new

    def add_linear(self):
        linear = self.layer(rf.Linear(*self.swap(self.random.choice(SIZES))))
        self.steps.append(linear)

    def add_residual(self):
        linear = self.layer(rf.Linear(self.dims[-1], self.dims[-1]))
        self.steps.append(lambda x: x + linear(rf.tanh(x)))

    def add_gate(self):
        dim = self.dims[-1]
        linear = self.layer(rf.Linear(dim, 2 * dim))
        self.steps.append(lambda x: rf.gating(linear(x), axis=linear.out_dim, out_dim=dim)[0])

    def add_activation(self):
        self.steps.append(self.random.choice([rf.relu, rf.swish, lambda x: x * 0.5]))

    def add_norm(self):
        self.steps.append(self.layer(rf.RMSNorm(self.dims[-1], eps=0.1)))

    def add_split(self):
        if len(self.dims) < 3:
            parts = self.random.choice([1, 2, 3, 8])
            old, *new = self.swap(
                lambda n: 1 if n % parts else parts, lambda n: n if n % parts else n // parts
            )
            self.random.shuffle(new)
            self.steps.append(lambda x: rf.split_dims(x, axis=old, dims=new))

    def add_merge(self):
        if len(self.dims) > 1:
            a, b = self.random.sample(self.dims, 2)
            merged = Dim(a.dimension * b.dimension, name="merged")
            self.dims = [dim for dim in self.dims if dim not in (a, b)] + [merged]
            self.steps.append(lambda x: rf.merge_dims(x, dims=[a, b], out_dim=merged)[0])

    def add_two_slices(self):
        old, new = self.swap(lambda n: max(n // self.random.randint(1, 3), 1))
        starts = [self.random.randint(0, old.dimension - new.dimension) for _ in range(2)]

        def step(x):
            a, b = (rf.slice(x, axis=old, start=at, size=new)[0] for at in starts)
            return a - rf.tanh(b)

        self.steps.append(step)

    def add_reverse(self):
        dim = self.random.choice([*self.dims, self.time])
        self.steps.append(lambda x: rf.reverse_sequence(x, axis=dim))

    def add_concat(self):
        old, new = self.swap(lambda n: 2 * n)
        self.steps.append(lambda x: rf.concat((x, old), (rf.relu(x), old), out_dim=new)[0])

    def add_convolution(self):
        old, new = self.swap(self.random.choice(SIZES[:5]))
        spatial = [self.time, *self.dims[:-1][:1]]
        groups = self.random.choice([1, 1, 2, 4])
        options = {"groups": 1 if old.dimension % groups else groups, "padding": "same"}
        kind = rf.Conv1d if len(spatial) == 1 else rf.Conv2d
        conv = self.layer(kind(old, new, self.random.choice([1, 2, 3]), **options))
        if len(spatial) == 1:
            self.steps.append(lambda x: conv(x, in_spatial_dim=self.time)[0])
            return
        self.steps.append(lambda x: conv(x, in_spatial_dims=spatial)[0])
        if spatial[1].dimension % 2 == 0:
            half = self.dims[0] = Dim(spatial[1].dimension // 2, name="pooled")
            where = {"in_spatial_dim": spatial[1], "out_spatial_dim": half}
            self.steps.append(lambda x: rf.max_pool1d(x, pool_size=2, strides=2, **where)[0])

    def add_attention(self):
        kind = self.random.choice([rf.SelfAttention, rf.RotaryPosCausalSelfAttention])
        old, new = self.swap(self.random.choice(SIZES))
        keys, values = (Dim(self.random.choice([16, 48, 64]), name=name) for name in "kv")
        sizes = {"key_dim_total": keys, "value_dim_total": values, "num_heads": 2}
        attention = self.layer(kind(old, new, **sizes))
        if kind is rf.SelfAttention:
            self.steps.append(lambda x: attention(x, axis=self.time))
        else:
            self.steps.append(lambda x: attention(x, axis=self.time)[0])


@pytest.mark.filterwarnings("ignore:Using padding=.same. with even kernel")
@pytest.mark.parametrize("seed", range(16))
def test_a_random_chain(seed):
    choose = random.Random(seed).choice
    lengths = choose([[9], [5, 0, 1, 13], [70, 3, 131]])
    batch = Batch(len(lengths), seed)
    time = batch.dynamic("time", lengths)
    dims = [Dim(size, name="input") for size in choose([[32], [130], [6, 16], [10, 1]])]
    batch.add("x", [batch.batch, time, *dims])
    model = batch.randomize(Chain(seed, time, dims))
    order = [batch.batch, time, *model.dims]
    batch.check_alone(lambda x: model(x).copy_transpose(order), "cpu", model, tolerance=2e-4)
