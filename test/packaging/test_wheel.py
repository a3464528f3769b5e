"""What only the wheel has: the Python package, with MLIR inside."""

import re
import shlex
import shutil
import zipfile

import pytest

from pages import ROOT, code


@pytest.fixture
def package():
    return "wheel"


def test_the_wheel_is_below_100_mb(wheel):
    assert wheel.file.stat().st_size < 100e6


def test_the_wheel_has_the_notices_of_what_it_links(wheel):
    names = [name.split("/licenses/")[-1] for name in zipfile.ZipFile(wheel.file).namelist()]
    assert {"LICENSE", "nanobind"} <= set(names)


def test_numpy_is_the_only_dependency(shell):
    installed = shell.run("pip list --format=freeze --exclude pip --exclude setuptools")
    assert set(re.findall(r"(.*)==", installed.replace("_", "-"))) == {"numpy", "rf-mlir"}


def test_the_extension_needs_only_glibc_and_exports_no_llvm(shell):
    core = '"$PREFIX"/lib/python*/site-packages/rf_mlir/_core*.so'
    dynamic = shell.run(f"readelf --dynamic {core}")
    needed = set(re.findall(r"Shared library: \[(.*?)\.so", dynamic))
    assert {name for name in needed if not name.startswith("ld-linux")} == {"libc", "libm"}
    assert "PATH)" not in dynamic
    assert "LLVMContextCreate" not in shell.run(f"nm --dynamic {core}")


def test_python_traces_and_compiles_with_the_extra(shell, wheel):
    shutil.copy(ROOT / "requirements/build.txt", shell.folder)
    extra = shlex.quote(f"{wheel.file}[trace]")
    shell.run(f"pip install --no-compile --target traced --constraint build.txt {extra}")
    shell.run("PYTHONPATH=traced python -", code("python.md", "The Python interface", "python"))
    assert "mean = [4]" in shell.run("rf-run mean.mlir 'data=[[3,5]]' 'data:size1=[2]'")


def test_rf_export_answers_without_its_extra(shell):
    assert "--help" in shell.run("rf-export --help")
    assert shell.run("rf-export --version").split()[1] == shell.run("rf-opt --version").split()[1]
    assert "install rf-mlir[export]" in shell.run("touch c.py; rf-export c.py m.mlir", status=1)


def test_python_loads_a_library_without_returnn(shell):
    shell.run("rf-translate mean.mlir --emit=shared -o libmean.so")
    program = """
import numpy, rf_mlir
run = rf_mlir.load("./libmean.so")
data = numpy.float32([[1, 2, 6], [5, 0, 0]])
print(run({"data": data, "data:size1": numpy.int32([3, 1])})["mean"].tolist())
"""
    assert shell.run("python -", program) == "[3.0, 5.0]\n"
