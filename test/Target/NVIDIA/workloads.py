"""The kernels of the benchmark's workloads assemble without spills, in every layout."""
# REQUIRES: cuda-toolkit
# RUN: rm -rf %t
# RUN: env PYTHONPATH=%source_dir/python %python %source_dir/bench/workloads.py %t \
# RUN:   --profiles --variants plain time_major feature_major odd
# RUN: %python %s %t

import itertools
import sys
from pathlib import Path

from targets import ARCHS, assemble

folder = Path(sys.argv[1])
programs = sorted(folder.glob("*.mlir"))
assert programs
for program, arch in zip(programs, itertools.cycle(ARCHS)):
    assemble(program, "main", folder, [arch])
