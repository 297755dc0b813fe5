"""A FAKE of KTT 2.2's pyktt on NVIDIA GPUs, for hardware that the tests do not have.

Its behaviour and error texts follow KTT's source. Its times and counts are made up, and every
function doubles the first array into the second, but for `advance`: it raises the second array's
first element by 1, and its counts are multiplied by that element. `sum_groups` leaves a sum of
the first array's values in each element of the second. FAKE_KTT holds, as JSON:

    cupti    new (the default), legacy or none
    errors   {place: error's name}, at open, allocate, compile, launch, profile or abort
    taken    the numbers of the GPUs that cannot be opened
    log      a file that gets a line for each launch and each copy on the device
"""

import json
import math
import os
import sys
from array import array
from enum import Enum
from pathlib import Path
from types import SimpleNamespace

_SETTINGS = json.loads(os.environ.get("FAKE_KTT", "{}"))
_CUPTI, _ERRORS = _SETTINGS.get("cupti", "new"), _SETTINGS.get("errors", {})
_NAMES, _PASSES = ["Fake GPU A", "Fake GPU B"], 3
_NOT_INCLUDED = "Support for {} is not included in this version of KTT framework"

ArgumentAccessType = Enum("ArgumentAccessType", "ReadWrite")
ArgumentManagementType = Enum("ArgumentManagementType", "User")
ArgumentMemoryLocation = Enum("ArgumentMemoryLocation", "Device")
ComputeApi = Enum("ComputeApi", "OpenCL CUDA")
DeviceType = Enum("DeviceType", "GPU")
GlobalSizeType = Enum("GlobalSizeType", "CUDA")
LoggingLevel = Enum("LoggingLevel", "Warning")
ResultStatus = Enum("ResultStatus", "Ok")
_Type = Enum("ProfilingCounterType", "Int UnsignedInt Double Percent Throughput UtilizationLevel")
KernelConfiguration = object

# Each with its type, its one getter that works, and its value for a call of so many groups.
_METRICS = {
    "new": {
        "sm__cycles_elapsed.sum": ("Double", "Double", lambda groups: 100.0 * groups),
        "smsp__inst_executed.sum": ("Double", "Double", lambda groups: 7.0 * groups),
        "lts__t_sector_hit_rate.pct": ("Double", "Double", float),
        "l1tex__t_sector_hit_rate.pct": ("Double", "Double", lambda groups: float("nan")),
    },
    "legacy": {
        "inst_executed": ("UnsignedInt", "Uint", lambda groups: 7 * groups),
        "inst_issued": ("Int", "Int", lambda groups: 8 * groups),
        "ipc": ("Double", "Double", float),
        "sm_efficiency": ("Percent", "Double", float),
        "dram_utilization": ("UtilizationLevel", "Uint", int),
        "gld_throughput": ("Throughput", "Uint", int),
    },
}.get(_CUPTI, {})


class KttException(Exception):
    pass


def _holding(**values):
    return SimpleNamespace(**{name: (lambda v=value: v) for name, value in values.items()})


def _error(name, function):
    library = {"CUPTI": "CUPTI", "NVRTC": "NVRTC", "CUDA": "engine"}.get(name.split("_")[0], "NVPA")
    return KttException(f"CUDA {library} encountered error {name} in function {function}")


def _fail_at(place, function):
    if place in _ERRORS:
        raise _error(_ERRORS[place], function)


def _log(level, message):
    with Path(Tuner.log).open("a") as log:
        print(f"[{level}] {message}", file=log)


def _note(line):
    if "log" in _SETTINGS:
        with Path(_SETTINGS["log"]).open("a") as log:
            print(line, file=log)


def GetKttVersionString():
    return "2.1.0"


def DimensionVector(x, y, z):
    return x * y * z


def BufferOutputDescriptor(name, buffer):
    return _holding(GetOutputDestination=buffer)


class _Device:
    """KTT's ComputeInterface, for one run."""

    def __init__(self, tuner):
        self._tuner, self._buffers = tuner, tuner.buffers
        self._arguments, self.results = dict(tuner.arguments), []

    def SynchronizeDevice(self):
        pass

    def GetDefaultQueue(self):
        return 0

    def UploadBuffer(self, name):
        self._buffers[name] = bytes(4)

    def ResizeBuffer(self, name, size, preserve):
        _fail_at("allocate", "cuMemAlloc")
        self._buffers[name] = bytes(size)

    def UpdateBuffer(self, name, values):
        self._buffers[name] = values[: len(self._buffers[name])]

    def CopyBuffer(self, name, source):
        _note("copy")
        self._buffers[name] = self._buffers[source]

    def DownloadBuffer(self, name, values):
        values[:] = self._buffers[name]

    def ChangeArguments(self, function, names):
        self._arguments[function] = names

    def RunKernelAsync(self, function, queue, groups, group_size):
        if group_size > 1024:
            raise KttException(f"Block size of {group_size} exceeds current device limit")
        if function not in self._tuner.cache:
            _fail_at("compile", "cuModuleLoadDataEx")
            self._tuner.cache[function] = self._tuner.sources[function]
        for name in self._arguments[function]:
            if name not in self._buffers and name not in self._tuner.values:
                missing = f"kernel argument with id {name} was not found"
                raise KttException(f"Buffer corresponding to {missing}")
        _fail_at("launch", "cuLaunchKernel")
        x, y, *others = self._arguments[function]
        _note(function)
        if function.startswith("sum_groups"):
            values = array("f", self._buffers[x])
            due = [("local", 4 * group_size), ("int", len(values))]
            assert [self._tuner.values[name] for name in others] == due
            assert len(self._buffers[y]) == 4 * groups
            self._buffers[y] = array("f", [sum(values[g::groups]) for g in range(groups)]).tobytes()
            return groups
        if function == "advance":
            values = array("f", self._buffers[y])
            values[0] = 1 if math.isnan(values[0]) else values[0] + 1
            self._buffers[y] = values.tobytes()
            return groups * int(values[0])
        factor = 3 if "#define STEP 5" in self._tuner.cache[function] else 2
        self._buffers[y] = array("f", [factor * v for v in array("f", self._buffers[x])]).tobytes()
        return groups

    def WaitForComputeAction(self, groups):
        self.results.append(_holding(GetDuration=1000 * groups))

    def RunKernel(self, function, groups=1, group_size=1):
        self.WaitForComputeAction(self.RunKernelAsync(function, 0, groups, group_size))

    def RunKernelWithProfiling(self, function, groups, group_size):
        tuner = self._tuner
        if function not in tuner.profiled:
            raise KttException("Profiling is not enabled for kernel definition with id 1")
        if not (names := [name for name in tuner.metrics if name in _METRICS]):
            raise KttException("No valid metrics provided for the current device")
        _fail_at("profile", "cuptiProfilerBeginSession")
        if "abort" in _ERRORS:
            print("  what(): ", _error(_ERRORS["abort"], "cuptiEventGroupEnable"), file=sys.stderr)
            os.abort()
        self.WaitForComputeAction(groups := self.RunKernelAsync(function, 0, groups, group_size))
        # A real CUPTI would mix such passes without a word.
        assert not tuner.passes_left or tuner.work == groups, "the passes did different work"
        tuner.work = groups
        tuner.passes_left = (tuner.passes_left or _PASSES) - 1
        counters = [
            _holding(GetName=name, GetType=_Type[kind], **{f"GetValue{getter}": value(groups)})
            for name in (names if tuner.passes_left == 0 else ())
            for kind, getter, value in [_METRICS[name]]
        ]
        self.results[-1].GetProfilingData = lambda: _holding(GetCounters=counters)


class Tuner:
    """Definitions and kernels go by their names here."""

    AddArgumentVectorFromFile = None

    def __init__(self, platform, device, api):
        if api != ComputeApi.CUDA:
            raise KttException(_NOT_INCLUDED.format("OpenCL API"))
        if device >= len(_NAMES):
            raise KttException(f"Invalid device index: {device}")
        if device in _SETTINGS.get("taken", ()):
            raise _error("CUDA_ERROR_DEVICE_UNAVAILABLE", "cuCtxCreate")
        _fail_at("open", "cuptiProfilerGetCounterAvailability")
        self.buffers, self.sources, self.arguments, self.cache = {}, {}, {}, {}
        self.values = {}
        self.profiled, self.metrics, self.passes_left = [], list(_METRICS)[:1], 0

    @staticmethod
    def SetLoggingTarget(path):
        Tuner.log = path

    @staticmethod
    def _ignore(*arguments):
        pass

    SetLoggingLevel = SetGlobalSizeType = SetKernelCacheCapacity = _ignore
    AddArgumentVectorInt = RemoveKernel = _ignore

    def GetPlatformInfo(self):
        return [_holding(GetIndex=0, GetName="NVIDIA CUDA", GetVersion="12020")]

    def GetDeviceInfo(self, platform):
        sizes = {"GetGlobalMemorySize": 8 << 30, "GetLocalMemorySize": 48 << 10}
        sizes |= {"GetMaxWorkGroupSize": 1024, "GetMaxComputeUnits": 15}
        sizes |= {"GetCudaComputeCapabilityMajor": 7, "GetCudaComputeCapabilityMinor": 5}
        return [
            _holding(GetIndex=at, GetName=name, GetDeviceType=DeviceType.GPU, **sizes)
            for at, name in enumerate(_NAMES)
        ]

    def SetCompilerOptions(self, options):
        self.cache.clear()

    def AddKernelDefinition(self, function, source, template=()):
        function += f"< {', '.join(template)} >" if template else ""
        if function in self.sources:
            _log("Error", f"Kernel definition with name {function} already exists")
        self.sources.setdefault(function, source)
        return function

    def RemoveKernelDefinition(self, function):
        del self.sources[function]
        self.arguments.pop(function, None)

    def _add(self, name, *value):
        if name in self.values:
            _log("Error", f"Kernel argument with id {name} already exists")
        self.values[name] = value

    def AddArgumentScalarInt(self, value, name):
        self._add(name, "int", array("i", [value])[0])

    def AddArgumentLocalChar(self, size, name):
        self._add(name, "local", size)

    def RemoveArgument(self, name):
        if any(name in each for each in self.arguments.values()):
            _log(
                "Error", f"Argument with id {name} cannot be removed because it is still referenced"
            )
        del self.values[name]

    def SetArguments(self, function, names):
        self.arguments[function] = names

    def CreateSimpleKernel(self, name, *definitions):
        return name

    CreateCompositeKernel = CreateSimpleKernel

    def SetLauncher(self, kernel, launcher):
        self._launcher = launcher

    def SetProfiledDefinitions(self, kernel, functions):
        self.profiled = functions

    def SetProfilingCounters(self, names):
        if _CUPTI == "none":
            _log("Error", _NOT_INCLUDED.format("kernel profiling"))
            return
        unknown = [name for name in names if name not in _METRICS and _CUPTI == "new"]
        for name in unknown:
            _log("Warning", f"Metric with name {name} is not supported on the current device")
        if unknown == names:
            _log("Error", "No valid metrics provided for the current device")
        else:
            self.metrics = names

    def Run(self, kernel, configuration, outputs):
        self._launcher(device := _Device(self))
        return _holding(
            GetStatus=ResultStatus.Ok,
            GetResults=device.results,
            GetKernelDuration=sum(each.GetDuration() for each in device.results),
            HasRemainingProfilingRuns=self.passes_left > 0,
        )
