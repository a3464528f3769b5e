# RUN: %pytest %s
"""Names and paths stay text in headers, graphs, profiles and link commands."""

import html
import json
import re
import subprocess
from pathlib import Path

import pytest

NAMES = [
    'a "quoted" name\\',
    "two\nlines \x1b[31m",
    "*/ int broken /* ??/",
    "&amp; <b> {a|b} \\N \\l $(touch made) `touch made`; -o",
    "время 時間 \u202e",
]


def call(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True)


@pytest.fixture(params=NAMES, ids=range(len(NAMES)))
def name(request):
    """Writes a program in which everything has that name."""
    text = '"' + "".join(f"\\{byte:02X}" for byte in request.param.encode()) + '"'
    Path("m.mlir").write_text(f"""
        !X = !rf.tensor<[#rf.dim<{text}, 2>], f32>
        func.func @{text}(%x: !X {{rf.name = {text}}}) -> (!X {{rf.name = {text}}}) {{
          %y = rf.activation neg %x : !X -> !X loc({text}({text}:1:1))
          return %y : !X
        }}""")
    return request.param


def test_a_library_and_its_header(name):
    folder = Path(f"-{name}, @x".replace("/", ""))
    folder.mkdir()
    library = folder / f"{folder}.so"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", str(folder.resolve()))
        call("rf-translate", "m.mlir", "--emit=shared", f"-o={library}")
    assert sorted(path.suffix for path in folder.iterdir()) == [".h", ".so"]
    header = library.with_suffix(".h").rename("m.h").read_text()
    prefix = re.search(r"int (\w+)_run\(", header)[1]
    Path("main.c").write_text(
        '#include "m.h"\n#include <stdio.h>\n'
        f'int main(void) {{ printf("%s", {prefix}_get_entry(0)->inputs->dims->name); }}\n'
    )
    call("cc", "-std=c99", "-Wall", "-Werror", "main.c", library.resolve(), "-o", "main")
    assert call("./main").stdout == name
    assert not Path("made").exists()


def test_a_graph(name):
    call("rf-translate", "m.mlir", "--emit=dot", "-o", "m.dot")
    drawn = call("dot", "-Tsvg", "m.dot")
    assert drawn.stderr == ""
    assert drawn.stdout.count('class="node"') == 3
    shown = name.replace("\\", "\\\\").replace("\n", "\\n").replace("\x1b", "\\033")
    shown = shown.replace("\u202e", "\\342\\200\\256")
    lines = [html.unescape(line) for line in re.findall(">([^<]*)</text>", drawn.stdout)]
    assert lines.count(shown) >= 3


def test_a_profile(name):
    call("rf-translate", "m.mlir", "-o", "m")
    table = call("./m", f"{name}=[1,2]", "--trace", "trace.json").stderr
    assert table.count("\n") == 3
    assert "\x1b" not in table
    (event,) = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert (event["cat"], event["args"]["module"]) == (name, name)
