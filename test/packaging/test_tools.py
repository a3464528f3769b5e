"""The tools of every package."""

import json
import signal
import tomllib

import pytest

from pages import ROOT, code

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
OWN_OPTIONS = {
    "rf-lsp-server": "--log",
    "rf-opt": "--rf-to-linalg",
    "rf-run": "--entry",
    "rf-translate": "--emit",
}


def test_a_program_runs_as_an_executable_and_from_c(shell):
    assert shell.run(code("install.md", "Using an installation")).count("mean = [3, 5]\n") == 3


def test_the_interpreter_runs_what_rf_opt_writes(shell):
    script = "rf-opt mean.mlir --rf-to-core | rf-run - 'data=[[1,2,6]]' 'data:size1=[2]'"
    assert "mean = [1.5]" in shell.run(script)


def test_each_backend_is_there(shell):
    assert ".entry" in shell.run("rf-translate mean.mlir --target=cuda --emit=ptx")
    script = "rf-translate mean.mlir --cpu=aarch64 --emit=object -o arm.o && readelf -h arm.o"
    assert "AArch64" in shell.run(script)


@pytest.mark.parametrize("tool", OWN_OPTIONS)
def test_help_is_short_and_the_version_is_the_projects(shell, tool):
    text = shell.run(f"{tool} --help")
    assert OWN_OPTIONS[tool] in text
    assert text.count("\n") < 60
    assert shell.run(f"{tool} --version").startswith(f"rf-mlir {VERSION} (MLIR 22.")


def test_an_error_names_a_file_in_any_encoding(shell):
    script = r"rf-translate $'n\xe4h.mlir' -o out 2>errors || echo $?"
    assert shell.run(script) == "1\n"
    assert b"n\xe4h.mlir" in (shell.folder / "errors").read_bytes()


def test_ctrl_c_ends_a_tool_that_is_busy(shell):
    with shell.start("exec env --default-signal=INT rf-opt") as process:
        # This is more than a pipe holds, so the tool has started to read.
        process.stdin.write(b" " * 2**21)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == -signal.SIGINT
        assert process.stderr.read() == b""


def test_a_closed_pipe_ends_a_tool_silently(shell):
    with shell.start("exec rf-run - 'data=[[1]]' 'data:size1=[1]'") as process:
        process.stdout.close()
        process.stdin.write((shell.folder / "mean.mlir").read_bytes())
        process.stdin.close()
        assert process.wait(timeout=60) == -signal.SIGPIPE
        assert process.stderr.read() == b""


def test_the_language_server_reports_the_verifiers_errors(shell):
    text = (shell.folder / "mean.mlir").read_text().replace("over [#T]", "over [#B, #T]")
    document = {"uri": "file:///mean.mlir", "languageId": "mlir", "version": 1, "text": text}
    requests = [
        {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        {"id": 1, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0"} | request) for request in requests]
    output = shell.run(
        "rf-lsp-server", "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    )
    initialized, published, _ = (
        json.JSONDecoder().raw_decode(part)[0] for part in output.split("\r\n\r\n")[1:]
    )
    assert initialized["result"]["capabilities"]["hoverProvider"]
    (diagnostic,) = published["params"]["diagnostics"]
    assert diagnostic["message"].startswith("'rf.reduce' op")
    assert "rf.reduce" in text.splitlines()[diagnostic["range"]["start"]["line"]]
