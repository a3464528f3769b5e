"""The wheel's command-line tools. Their code is in the extension, so it holds MLIR only once."""

import os
import signal
import sys

from . import _core


def _run(name: str) -> int:
    # Python would defer Ctrl-C until the tool returns, and it ignores the other two.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    return _core.run_tool(name, [os.fsencode(word) for word in sys.argv])


def lsp_server() -> int:
    return _run("rf-lsp-server")


def opt() -> int:
    return _run("rf-opt")


def run() -> int:
    return _run("rf-run")


def translate() -> int:
    return _run("rf-translate")
