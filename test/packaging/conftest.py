"""Builds each package once, from a copy of the working tree that is deleted before its use."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from pages import ROOT, code
from shell import Shell

LLVM = Path("/usr/lib/llvm-22")
SYSTEM_MLIR = [(LLVM / "lib/libLLVM.so").resolve(), LLVM]


@dataclass
class Package:
    prefix: Path
    file: Path | None = None


def commit_working_tree(folder: Path) -> Path:
    """Makes a repository of the files that git does not ignore, with their uncommitted changes."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    Shell(folder, folder).run(
        "git init && git add . && git -c user.name=Test -c user.email= commit -m Copy"
    )
    return folder


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    source = commit_working_tree(folder / "source")
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    Shell(folder / "venv", source).run(code("install.md", "The wheel"))
    (file,) = (source / "dist").glob("*.whl")
    package = Package(folder / "venv", file.rename(folder / file.name))
    shutil.rmtree(source)
    return package


@pytest.fixture(scope="session")
def _cmake_results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    source = commit_working_tree(folder / "source")
    Shell(folder / "prefix", source).run(code("install.md", "CMake and the .deb"))
    (source / "dist").rename(folder / "dist")
    shutil.rmtree(source)
    return folder


@pytest.fixture(scope="session")
def installation(_cmake_results):
    return Package((_cmake_results / "prefix").rename(_cmake_results / "moved prefix"))


@pytest.fixture(scope="session")
def deb(_cmake_results):
    (file,) = (_cmake_results / "dist").glob("*.deb")
    subprocess.run(["dpkg", "--extract", file, _cmake_results / "root"], check=True)
    return Package(_cmake_results / "root/usr", file)


@pytest.fixture(params=["wheel", "installation", "deb"])
def package(request):
    """The name of a package's fixture."""
    return request.param


@pytest.fixture
def shell(request, package, tmp_path):
    """A shell with `package`, in a folder with mean.mlir and a C program that calls it."""
    (tmp_path / "mean.mlir").write_text(code("tools.md", "The command-line tools", "mlir"))
    shutil.copy(Path(__file__).with_name("main.c"), tmp_path)
    hidden = SYSTEM_MLIR if package == "wheel" else []
    return Shell(request.getfixturevalue(package).prefix, tmp_path, hidden)
