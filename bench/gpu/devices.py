"""All that differs between a GPU and the emulator."""

import ctypes
import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import torch

from c_api import Library, View
from engine import time_calls

#: A raw dict of PyTorch tensors.
Tensors = dict[str, Any]
Call = Callable[[], Tensors]


class Device(ABC):
    name: str
    #: PyTorch's name of the device that holds the batches and runs the peers.
    torch_device: str
    #: The CUstream of all work.
    stream: int
    #: The number of calls between two synchronizations, when timing.
    burst: int

    @abstractmethod
    def upload(self, library: Library, tensor: Any) -> tuple[int, object]:
        """The address of the tensor's values on the device, and what keeps them alive."""

    @abstractmethod
    def download_bytes(self, library: Library, address: int, count: int) -> Any:
        """A copy of device memory as a tensor on `torch_device`."""

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def capture(self, call: Call) -> Call:
        """The same work as a CUDA graph, where there are any."""

    def download(self, library: Library, view: View) -> Any:
        dtype = getattr(torch, view.dtype)
        data = self.download_bytes(library, view.address, math.prod(view.shape) * dtype.itemsize)
        return data.view(dtype).reshape(view.shape)

    def time(self, call: Callable[[], object], seconds: float) -> list[float]:
        """The milliseconds of a call, in each of the bursts that fill `seconds`."""

        def burst() -> None:
            for _ in range(self.burst):
                call()
            self.synchronize()

        self.synchronize()
        return [ms / self.burst for ms in time_calls(burst, seconds)]

    def copy_bandwidth(self, size: int) -> float:
        """The bytes read and written per second in a copy of `size` bytes."""
        source = torch.rand(size // 4, device=self.torch_device)
        destination = source.clone()
        ms = statistics.median(self.time(lambda: destination.copy_(source), 0.5))
        return 2e3 * source.nbytes / ms


class _DeviceBytes:
    """Memory that `torch.as_tensor` takes without a copy."""

    def __init__(self, address: int, count: int) -> None:
        layout = {"shape": (count,), "typestr": "|u1", "strides": None}
        self.__cuda_array_interface__ = {"version": 2, "data": (address, False), **layout}


class Gpu(Device):
    """With `peers_on_cpu`, PyTorch only copies, so every kernel on the GPU is ours."""

    burst = 20

    def __init__(self, peers_on_cpu: bool) -> None:
        self.name = torch.cuda.get_device_name(0)
        self.torch_device = "cpu" if peers_on_cpu else "cuda:0"
        # The reference and the peers compute in f32, as our libraries do.
        torch.backends.cudnn.allow_tf32 = False
        # The default stream would hide a launch that ignores rf_set_stream.
        self._stream = torch.cuda.Stream()
        torch.cuda.set_stream(self._stream)
        self.stream = self._stream.cuda_stream

    def upload(self, library: Library, tensor: Any) -> tuple[int, object]:
        resident = tensor.to("cuda:0")
        return resident.data_ptr(), resident

    def download_bytes(self, library: Library, address: int, count: int) -> Any:
        data = torch.as_tensor(_DeviceBytes(address, count), device="cuda:0")
        return data.to(self.torch_device, copy=True)

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def capture(self, call: Call) -> Call:
        # torch.compile's own mode "reduce-overhead" would copy the inputs in each call.
        for _ in range(3):  # Compiling and tuning cannot be captured.
            call()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream):
            results = call()

        # The graph holds only the addresses of the inputs, which `call` owns.
        def replay(_owner: Call = call) -> Tensors:
            graph.replay()
            return results

        return replay


class Emulator(Device):
    """Each library has emulated memory of its own."""

    name, torch_device, stream, burst = "the emulator, with the peers on the CPU", "cpu", 0, 1

    def upload(self, library: Library, tensor: Any) -> tuple[int, object]:
        function = library.c.rf_emulator_upload
        function.argtypes, function.restype = (ctypes.c_void_p, ctypes.c_size_t), ctypes.c_void_p
        return function(tensor.data_ptr(), tensor.nbytes), None

    def download_bytes(self, library: Library, address: int, count: int) -> Any:
        function = library.c.rf_emulator_download
        function.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t
        data = torch.empty(count, dtype=torch.uint8)
        function(data.data_ptr(), address, count)
        return data

    def synchronize(self) -> None:
        """Emulated kernels end before their launch returns."""

    def capture(self, call: Call) -> Call:
        return call
