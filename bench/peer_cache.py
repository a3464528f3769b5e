"""What the peers compile and export is kept between runs, as it can take minutes."""

import hashlib
import importlib.metadata
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "build" / "peer-cache"
#: What an export depends on, besides its name.
SOURCES = [f"bench/{name}" for name in ("definition", "loops", "models", "peers", "workloads")]
SOURCES += [f"examples/{name}" for name in ("search", "smollm", "wav2vec2")]
PACKAGES = "onnx", "onnxscript", "returnn", "torch"

#: These peers have caches with keys of their own.
VARIABLES = {
    "TORCHINDUCTOR_CACHE_DIR": str(FOLDER / "inductor"),
    "JAX_COMPILATION_CACHE_DIR": str(FOLDER / "xla"),
}


def cached_onnx(name: str, export: Callable[[str], None]) -> Path:
    """The file that `export` writes, with any others beside it, or that it wrote in the past."""
    inputs = [(ROOT / f"{source}.py").read_text() for source in SOURCES]
    inputs += [name, *map(importlib.metadata.version, PACKAGES)]
    folder = FOLDER / "onnx" / hashlib.sha256(repr(inputs).encode()).hexdigest()
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            staged = Path(scratch) / "export"
            staged.mkdir()
            export(str(staged / "model.onnx"))
            staged.rename(folder)
    return folder / "model.onnx"
