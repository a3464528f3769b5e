"""Runs rf-export in this process."""

import contextlib
import io

import returnn.frontend as rf
from returnn.log import log

from harness import behavior_version
from rf_mlir.exporting import main


def rf_export(*arguments, status=0):
    """What it prints, to the standard output after a success and else as errors."""
    out, errors = io.StringIO(), io.StringIO()
    try:
        with (
            behavior_version(None),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(errors),
        ):
            assert main(list(map(str, arguments))) == status, errors.getvalue()
    finally:
        rf.run_ctx.reset_run_ctx()
        log.initialize(verbosity=[3])
    return (errors if status else out).getvalue()
