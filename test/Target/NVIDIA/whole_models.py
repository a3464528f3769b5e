"""The kernels of the benchmark's blocks, models and loops assemble without spills."""
# REQUIRES: cuda-toolkit
# RUN: rm -rf %t && mkdir %t
# RUN: env PYTHONPATH=%source_dir/python:%source_dir/bench:%source_dir/test/support %python %s %t

import itertools
import sys
from pathlib import Path

from loops import LOOPS
from models import MODELS, SHALLOW_CONFORMER
from targets import ARCHS, assemble

folder = Path(sys.argv[1])
program = folder / "model.mlir"
names = "gated_ffn", "rel_pos_attention", "transformer_lm"
loops = "fsa_forward", "blstm_ctc", "beam_search"
workloads = *map(MODELS.get, names), SHALLOW_CONFORMER, *map(LOOPS.get, loops)
for workload, arch in zip(workloads, itertools.cycle(ARCHS)):
    workload.export(program)
    program.with_suffix(".safetensors").unlink(missing_ok=True)
    assemble(program, "main", folder, [arch])
