"""Why a collector finds another identity than the one that was probed."""

from hwsweep.errors import HwsweepError
from hwsweep.measure.topology import node_name
from hwsweep.regions.dependencies import edited_meanwhile
from hwsweep.store.provenance import Identity


def mismatch(region: str, probed: Identity, found: Identity) -> HwsweepError:
    if probed.region_source != found.region_source:
        return edited_meanwhile(f"{region}, or a file that it depends on,")
    return HwsweepError(
        f"Node {node_name()} does not match what was probed for this platform: "
        f"{'; '.join(probed.differences(found))}. Keep the platform to like nodes, then run again."
    )
