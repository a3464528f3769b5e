# RUN: %pytest %s
"""A compilation is made to last by stopping the process, so that no test depends on its speed."""

import os
import pty
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest


def compile_slowly(reader, writer):
    """Gives what the compiler has written to `writer`."""
    ops = "".join(f"%{i + 1} = rf.softmax %{i} over [#F] : !X\n" for i in range(40))
    Path("m.mlir").write_text(
        '#F = #rf.dim<"F", 99>\n!X = !rf.tensor<[#F], f32>\n'
        f"func.func @main(%0: !X) -> !X {{\n{ops}return %40 : !X\n}}"
    )
    command = ["rf-translate", "m.mlir", "--emit=object", "-o", "m.o"]
    process = subprocess.Popen(command, stderr=writer, env=os.environ | {"TERM": "xterm"})
    end = time.monotonic() + 2
    while time.monotonic() < end and process.poll() is None:
        time.sleep(0.005)
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.05)
        process.send_signal(signal.SIGCONT)
    assert process.wait() == 0
    return os.read(reader, 1 << 16).decode() if select.select([reader], [], [], 0.1)[0] else ""


@pytest.mark.parametrize("connect", [pty.openpty, os.pipe])
def test_only_a_terminal_sees_progress(connect):
    text = compile_slowly(*connect())
    if connect is os.pipe:
        assert text == ""
    else:
        assert "Compiling, " in text
        assert "\n" not in text
        assert text.endswith("\r\x1b[K")
