"""The steps of a loop take no memory from the heap."""

import os

import numpy as np
import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, single_step_dim

from harness import TOOLS, Batch, call

COUNTER = r"""
#include <stdio.h>
void *__libc_malloc(size_t), *__libc_memalign(size_t, size_t);
static long count;
void *malloc(size_t size) { return ++count, __libc_malloc(size); }
void *aligned_alloc(size_t unit, size_t size) { return ++count, __libc_memalign(unit, size); }
__attribute__((destructor)) static void report(void) { fprintf(stderr, "\n%ld\n", count); }
"""


def test_a_longer_scan_allocates_no_more(tmp_path):
    b, hidden = Batch(1), Dim(32, name="hidden")
    time = b.dynamic("time", [1])
    b.add("x", [b.batch, time, hidden])
    model = b.randomize(rf.LSTM(hidden, hidden))

    def function(x):
        def body(frame, state):
            y, state = model(frame, spatial_dim=single_step_dim, state=state)
            return rf.softmax(y, axis=hidden), state

        initial = model.default_initial_state(batch_dims=[b.batch])
        template = Tensor("y", [b.batch, hidden], "float32")
        return rf.scan(spatial_dim=time, xs=x, ys=template, initial=initial, body=body)[0]

    b.export(function, tmp_path / "scan.mlir", model=model)
    call(TOOLS / "rf-translate", "scan.mlir", "-o", "scan", cwd=tmp_path)
    call("cc", "-shared", "-fPIC", "-xc", "-", "-o", "counter.so", input=COUNTER, cwd=tmp_path)

    def count(steps):
        inputs = {"x": np.ones((2, steps, 32), np.float32), "x:size1": np.array([steps, 3])}
        np.savez(tmp_path / "in.npz", **inputs)
        command = "./scan", "in.npz", "-o", "out.npz", "--threads", "1", "--time", "9"
        done = call(*command, cwd=tmp_path, env=os.environ | {"LD_PRELOAD": "./counter.so"})
        return int(done.stderr.split()[-1])

    # Ten calls make 1000 more steps, and only the first has to enlarge its arrays.
    assert count(110) - count(10) < 200
