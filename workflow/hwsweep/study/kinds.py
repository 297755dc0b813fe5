"""The kinds of platform that a config can name. A new one needs its package and a line here."""

from typing import NamedTuple

from hwsweep.deferred import Deferred


class PlatformKind(NamedTuple):
    # Its section of the config: a subclass of `Platform`.
    keys: Deferred


PLATFORM_KINDS = {
    "cpu": PlatformKind(Deferred("hwsweep.study.cpu:CpuPlatform")),
    "gpu": PlatformKind(Deferred("hwsweep.study.gpu:GpuPlatform")),
}
