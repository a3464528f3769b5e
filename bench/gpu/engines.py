"""Our library and its peers, on batches that stay on the device."""

import gzip
import json
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import torch

from batches import is_size
from c_api import Library, View
from definition import Workload
from gpu.devices import Call, Device, Tensors
from peers import eager_step, inductor_step


def write_weights(workload: Workload, folder: Path) -> Path | None:
    """A bundle holds none: they follow from their names, as they do for the peers."""
    if not workload.is_model:
        return None
    _, model, _ = workload.build()
    arrays = {name: p.raw_tensor.detach().cpu().numpy() for name, p in model.named_parameters()}
    # The machine need not have the safetensors package.
    entries, end = {}, 0
    for name, array in arrays.items():
        offsets = [end, end := end + array.nbytes]
        entries[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": offsets}
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    path = folder / "weights.safetensors"
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.writelines(array.tobytes() for array in arrays.values())
    return path


class Compiled:
    """A context of a workload's library, with its inputs on the device or on the host."""

    def __init__(
        self, workload: Workload, packed: Path, device: Device, *, on_host: bool = False
    ) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / packed.stem
            path.write_bytes(gzip.decompress(packed.read_bytes()))
            self.library = Library(path, weights=write_weights(workload, Path(folder)))
        self.device, self.on_host = device, on_host
        self.library.set_stream(device.stream)
        self._inputs: list[object] = []

    def close(self) -> None:
        self.library.close()

    def bind(self, batch: Tensors) -> None:
        self._inputs = []
        for key, value in batch.items():
            if self._is_on_host(key):
                owner = value.cpu().numpy()
                self.library.set_inputs({key: owner})
            else:
                address, owner = self.device.upload(self.library, value)
                dtype = str(value.dtype).removeprefix("torch.")
                self.library.set_device_input(key, View(dtype, value.shape, address))
            self._inputs.append(owner)

    def results(self, keys: Iterable[str]) -> Tensors:
        """Runs the program, and copies its results to where eager RETURNN has them."""
        self.library.run()
        results = {}
        for key in keys:
            view = self.library.output(key)
            if self._is_on_host(key):
                place = "cpu" if is_size(key) else self.device.torch_device
                results[key] = torch.as_tensor(view.to_numpy(), device=place)
            else:
                results[key] = self.device.download(self.library, view)
        return results

    def _is_on_host(self, key: str) -> bool:
        return self.on_host or is_size(key)


def eager(workload: Workload, batch: Tensors, device: Device) -> Call:
    """RETURNN op by op, with the lengths on the host as its engine has them. The reference."""
    return partial(eager_step(workload), batch)


def torch_compile(workload: Workload, batch: Tensors, device: Device) -> Call:
    """Inductor with static shapes in a CUDA graph, which needs the lengths on the device."""
    torch.compiler.reset()
    resident = {key: value.to(device.torch_device) for key, value in batch.items()}
    call = partial(inductor_step(workload, resident), resident)
    # PyTorch's CTC loss reads the lengths on the host, which a graph cannot.
    return call if workload.is_training and "_ctc" in workload.name else device.capture(call)


PEERS: dict[str, Callable[[Workload, Tensors, Device], Call]] = {
    "eager": eager,
    "torch_compile": torch_compile,
}
