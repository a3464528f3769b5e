"""Runs the code of a page of the documentation in the current folder, as a reader would."""

import os
import re
import runpy
import shlex
import sys
from pathlib import Path

from export_harness import rf_export
from harness import ROOT, TOOLS, call


def blocks_of(page):
    """The language and the text of each block of code."""
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def commands_of(block):
    return [line for line in block.replace("\\\n", "").splitlines() if line]


def run_command(line):
    """Gives its output. What would import PyTorch runs in this process, which saves seconds."""
    tool, *arguments = shlex.split(line, comments=True)
    if tool == "rf-export":
        return rf_export(*arguments)
    if tool == "python" and len(arguments) == 1:
        runpy.run_path(*arguments)
        return ""
    path = os.pathsep.join([str(TOOLS), str(Path(sys.executable).parent), os.environ["PATH"]])
    return call("bash", "-o", "pipefail", "-c", line, env=os.environ | {"PATH": path}).stdout


def run_page(page, names=None, adapt=lambda text: text):
    """A block that starts with a file's name is added to that file, and other Python code runs with
    the globals `names`. A console session must print what it shows. `./dev` is left to other tests.
    """
    names = {} if names is None else names
    for language, original in blocks_of(page):
        block = adapt(original)
        if named := re.match(r"(#|//) (\w+\.\w+)", block):
            with Path(named[2]).open("a") as file:
                file.write(block)
        elif language == "python":
            exec(compile(block, page, "exec"), names)
        elif language == "console":
            for line, expected in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M):
                assert run_command(line) == expected, line
        elif language == "sh":
            for line in commands_of(block):
                if not line.startswith("./dev "):
                    run_command(line)
        else:
            assert language == "text", f"{page} has {language} code that nothing runs"
