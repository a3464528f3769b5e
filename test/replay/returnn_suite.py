"""Finds and runs those of RETURNN's own tests that call `rf_utils.run_model`."""

import ast
import importlib
import os
import sys
from pathlib import Path
from unittest import mock

import torch
from returnn.torch.util.native_op_code_compiler import OpCodeCompiler

FOLDER = Path(__file__).resolve().parents[2] / "build" / "returnn-tests"


def find_tests():
    """Their names, as in `test_rf_array.test_pad`."""
    files = sorted(FOLDER.glob("test_rf_*.py"))
    if not files:
        raise FileNotFoundError(f"{FOLDER} lacks RETURNN's tests; `./dev test` downloads them")
    return [f"{file.stem}.{name}" for file in files for name in _tests_in(file)]


def _tests_in(file):
    mentions = {
        function.name: {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        for function in ast.parse(file.read_text()).body
        if isinstance(function, ast.FunctionDef)
    }
    callers = {"run_model"}
    while more := {name for name, used in mentions.items() if used & callers} - callers:
        callers |= more
    return [name for name in mentions if name in callers and name.startswith("test_")]


def load_utilities():
    """Prepares this process for the tests, and gives their module `rf_utils`."""
    sys.path.append(str(FOLDER))
    os.environ["RETURNN_DISABLE_TF"] = "1"
    # One file imports the TensorFlow backend, though its calls of `run_model` can do without.
    for name in ("returnn.tf.frontend_low_level", "returnn.tf.frontend_low_level._backend"):
        sys.modules[name] = mock.Mock(spec=["DeferredVariable", "_grouped_conv_grad_supported"])
    # RETURNN would spend seconds on each rotary encoding, and a minute on each native op.
    torch.compiler.set_stance("force_eager")
    OpCodeCompiler.CacheDirName += "_unoptimized"
    last_flags = OpCodeCompiler._transform_ld_flags
    OpCodeCompiler._transform_ld_flags = lambda *given: [*last_flags(*given), "-O0", "-g0"]

    importlib.import_module("_setup_test_env")
    utilities = importlib.import_module("rf_utils")
    utilities.tf_scope = mock.Mock(side_effect=ModuleNotFoundError(name="tensorflow"))
    return utilities


def run(name, run_model):
    """Runs a test up to where it needs TensorFlow."""
    module_name, function = name.split(".")
    module = importlib.import_module(module_name)
    try:
        with mock.patch.object(module, "run_model", run_model):
            getattr(module, function)()
    except ModuleNotFoundError as error:
        if error.name != "tensorflow":
            raise
