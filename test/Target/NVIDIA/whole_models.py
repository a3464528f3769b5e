"""The kernels of the benchmark's blocks and models assemble without spills."""
# REQUIRES: cuda-toolkit
# RUN: rm -rf %t && mkdir %t
# RUN: env PYTHONPATH=%source_dir/python:%source_dir/bench:%source_dir/test/support %python %s %t

import sys
from pathlib import Path

from models import MODELS, SHALLOW_CONFORMER
from targets import assemble

folder = Path(sys.argv[1])
program = folder / "model.mlir"
names = "gated_ffn", "rel_pos_attention", "transformer_lm"
for workload in [*map(MODELS.get, names), SHALLOW_CONFORMER]:
    workload.export(program)
    program.with_suffix(".safetensors").unlink()
    assemble(program, "main", folder)
