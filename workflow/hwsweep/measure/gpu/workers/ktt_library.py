"""pyktt, opened on one device, with its errors raised instead of logged."""

from __future__ import annotations

import ctypes
import importlib
import os
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable  # noqa: UP035 (Python 3.8)

if TYPE_CHECKING:
    from hwsweep.measure.gpu.workers import ktt_causes, serving
else:
    import ktt_causes
    import serving

_MOST_DEVICES = 16
_CLOCK_RATE_KHZ, _L2_BYTES = 13, 38


class KttError(Exception):
    """In KTT's own words."""


def _import_pyktt() -> Any:
    try:
        pyktt: Any = importlib.import_module("pyktt")
    except ImportError as error:
        raise serving.Failure(
            "fault",
            f"{sys.executable} cannot import pyktt ({error}). Give the Python that KTT was built "
            "for as `ktt: {python: ...}`, and the folder with pyktt.so as `ktt: {path: ...}`.",
        ) from None
    # Version 2.2 calls itself 2.1.0, so it is known by what it added.
    if not hasattr(getattr(pyktt, "Tuner", None), "AddArgumentVectorFromFile"):
        raise serving.Failure("fault", f"{pyktt.__file__} is not the pyktt of KTT 2.2.")
    return pyktt


class Library:
    def __init__(self, settings: serving.Settings) -> None:
        self.pyktt = pyktt = _import_pyktt()
        self.is_cuda = settings.ktt_api == "cuda"
        self.api = "CUDA" if self.is_cuda else "OpenCL"
        handle, log = tempfile.mkstemp(".log", "ktt", settings.scratch)
        os.close(handle)
        self._log = Path(log)
        pyktt.Tuner.SetLoggingTarget(log)
        pyktt.Tuner.SetLoggingLevel(pyktt.LoggingLevel.Warning)
        self._open(settings.device)
        # Both kinds then count groups.
        self.call("SetGlobalSizeType", pyktt.GlobalSizeType.CUDA)

    def _tuner(self, platform: int, device: int) -> Any:
        try:
            return self.pyktt.Tuner(platform, device, getattr(self.pyktt.ComputeApi, self.api))
        except self.pyktt.KttException as error:
            raise serving.Failure("fault", ktt_causes.why_unopened(str(error), self.api)) from None

    def _open_any(self) -> tuple[int, int]:
        """KTT lists devices only once one is open, and the first may be absent or taken."""
        failures = []
        for at in range(_MOST_DEVICES):
            place = (0, at) if self.is_cuda else (at, 0)
            try:
                self._opened = self._tuner(*place)
            except serving.Failure as failure:
                failures.append(failure)
            else:
                return place
        raise failures[0]

    def _open(self, wanted: str | None) -> None:
        opened, devices = self._open_any(), []
        for platform in self.call("GetPlatformInfo"):
            with suppress(KttError):
                devices += [(platform, d) for d in self.call("GetDeviceInfo", platform.GetIndex())]
        gpu = self.pyktt.DeviceType.GPU
        gpus = [at for at, (_, device) in enumerate(devices) if device.GetDeviceType() == gpu]
        names = [device.GetName().strip() for _, device in devices]
        at, self.choice = serving.choose(wanted, names, gpus[0] if gpus else None)
        (self.platform, self.device), self.is_gpu = devices[at], at in gpus
        if (place := (self.platform.GetIndex(), self.device.GetIndex())) != opened:
            # First, since a process has one profiler.
            del self._opened
            self._opened = self._tuner(*place)

    def call(self, method: str, *arguments: Any) -> Any:
        """One of the Tuner's. What it logged is then in `said`."""
        result = getattr(self._opened, method)(*arguments)
        self.said = self._log.read_text(errors="replace")
        if self.said:
            self._log.write_text("")
        if error := re.search(r"^\[Error\] (.*)", self.said, re.MULTILINE | re.DOTALL):
            raise KttError(error[1].strip())
        return result

    def run(self, kernel: Any, launcher: Callable[[Any], Any]) -> Any:
        """`launcher` is given KTT's ComputeInterface, which exists only during a run."""
        raised: list[Exception] = []

        def guarded(interface: Any) -> None:
            # On its way through KTT's own frames it would leave the kernel half active.
            try:
                launcher(interface)
            except Exception as error:
                raised.append(error)

        self.call("SetLauncher", kernel, guarded)
        result = self.call("Run", kernel, self.pyktt.KernelConfiguration(), [])
        if raised:
            ours = not isinstance(raised[0], self.pyktt.KttException)
            raise raised[0] if ours else KttError(str(raised[0]))
        if result.GetStatus() != self.pyktt.ResultStatus.Ok:
            raise KttError(self.said.strip() or str(result.GetStatus()))
        return result

    def pointer(self, buffer: Any) -> Any:
        """pyktt's transfers take a void*, which only this makes of a buffer."""
        return self.pyktt.BufferOutputDescriptor("", buffer).GetOutputDestination()

    def describe(self) -> serving.Description:
        device, version = self.device, self.pyktt.GetKttVersionString()
        described = serving.Description(
            model=device.GetName().strip(),
            multiprocessors=device.GetMaxComputeUnits(),
            is_gpu=self.is_gpu,
            compiler=f"KTT {version}, {self.platform.GetVersion()}",
            choice=self.choice,
            facts={
                "memory": f"{device.GetGlobalMemorySize() >> 20} MiB",
                "local memory": f"{device.GetLocalMemorySize() >> 10} KiB",
                "largest work-group": str(device.GetMaxWorkGroupSize()),
            },
            versions={"KTT": version, "KTT's Python": sys.version.split()[0]},
        )
        return self._with_cuda(described) if self.is_cuda else described

    def _with_cuda(self, described: serving.Description) -> serving.Description:
        device, number = self.device, int(self.platform.GetVersion())
        described.facts["compute capability"] = (
            f"{device.GetCudaComputeCapabilityMajor()}.{device.GetCudaComputeCapabilityMinor()}"
        )
        # KTT has NVRTC make PTX, and leaves the rest to the driver.
        nvrtc = re.search(r"/libnvrtc\.so\.([\d.]+)", Path("/proc/self/maps").read_text())
        described = described._replace(
            compiler=f"KTT {described.versions['KTT']}, NVRTC {nvrtc[1] if nvrtc else 'unknown'}, "
            f"driver for CUDA {number // 1000}.{number % 1000 // 10}"
        )
        # KTT does not tell these. It has loaded the driver and started it.
        with suppress(OSError):
            driver, handle = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD), ctypes.c_int()
            value, bus = ctypes.c_int(), ctypes.create_string_buffer(32)
            if driver.cuDeviceGet(ctypes.byref(handle), device.GetIndex()):
                return described
            if not driver.cuDeviceGetPCIBusId(bus, len(bus), handle):
                described = described._replace(pci_bus_id=bus.value.decode())
            if not driver.cuDeviceGetAttribute(ctypes.byref(value), _CLOCK_RATE_KHZ, handle):
                described = described._replace(peak_ghz=value.value / 1e6 or None)
            if not driver.cuDeviceGetAttribute(ctypes.byref(value), _L2_BYTES, handle):
                described.facts["L2"] = f"{value.value >> 10} KiB"
        return described
