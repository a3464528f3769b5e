"""The lit suite. Run it, or a folder or file of it, as `.venv/bin/lit build/test/IR`."""

import os
from pathlib import Path

import lit.formats

tests = Path(__file__).parent

config.name = "rf-mlir"
config.test_format = lit.formats.ShTest()
config.suffixes = [".c", ".mlir", ".py", ".test"]
config.excludes = ["Inputs", "cases", "packaging", "python", "replay", "support", "unit"]
config.excludes += ["conftest.py", "lit.cfg.py"]
config.test_source_root = str(tests)
config.test_exec_root = f"{config.rf_build_dir}/test"

config.environment["PATH"] = os.pathsep.join(
    [f"{config.rf_build_dir}/bin", config.llvm_tools_dir, os.environ["PATH"]]
)
toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
if (toolkit / "bin" / "ptxas").exists():
    config.available_features.add("cuda-toolkit")
    config.environment["CUDA_HOME"] = str(toolkit)
    config.environment["PATH"] += f"{os.pathsep}{toolkit}/bin"
else:
    lit_config.note(f"{toolkit} has no CUDA toolkit, so no test assembles PTX")
config.environment["PYTHONPATH"] = str(tests / "support")
config.environment["RF_MLIR_CACHE"] = "off"
config.environment["OPENBLAS_NUM_THREADS"] = "1"

config.substitutions += [
    ("%check_execution", f"{config.python} {tests}/support/check_execution.py"),
    ("%pytest", f"{config.python} -m pytest -q -p no:cacheprovider --tb=short --basetemp=%t"),
    ("%python", config.python),
    ("%cc", config.c_compiler),
    ("%source_dir", str(tests.parent)),
    ("%build_dir", config.rf_build_dir),
]
