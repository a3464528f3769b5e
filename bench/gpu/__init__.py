"""The GPU bundle: `bundle.py` writes it, and `run.py` is its command. See docs/gpu-bundle.md."""

from pathlib import Path

#: In a bundle, its top folder.
ROOT = Path(__file__).resolve().parents[1]
CUDA, EMULATOR = "cuda", "cuda-emulator"


def library_path(bundle: Path, target: str, workload: str) -> Path:
    """Libraries are compressed, since each holds a copy of the runtime."""
    return bundle / "libraries" / target / f"{workload.replace('/', '.')}.so.gz"
