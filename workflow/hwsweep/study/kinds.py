"""The kinds of platform that a config can name. A new one needs its package and an entry here."""

from typing import NamedTuple

from hwsweep.deferred import Deferred


class PlatformKind(NamedTuple):
    # Its section of the config: a subclass of `Platform`.
    keys: Deferred
    # A subclass of `MeasuredPlatform`, which has its targets.
    platform: Deferred


PLATFORM_KINDS = {
    "cpu": PlatformKind(
        Deferred("hwsweep.study.cpu:CpuPlatform"),
        Deferred("hwsweep.sweeps.cpu.platform:MeasuredCpu"),
    ),
    "gpu": PlatformKind(
        Deferred("hwsweep.study.gpu:GpuPlatform"),
        Deferred("hwsweep.sweeps.kernels.platform:MeasuredGpu"),
    ),
}
