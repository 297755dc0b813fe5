"""Where a platform's dataset comes from, for dataset.json."""

from collections import Counter
from typing import Any

from hwsweep.errors import HwsweepError
from hwsweep.project.imports import ImportedPlatform
from hwsweep.store.provenance import PREBUILT, ActiveIdentity, CollectorRecord
from hwsweep.store.uncounted import explain_left_out


def _distinct(values: Any) -> list[str]:
    return sorted(set(values))


def _method(summaries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each way in which shards were measured, with their regions."""
    ways: dict[str, dict[str, Any]] = {}
    for summary in summaries:
        for method in summary["methods"]:
            regions = ways.setdefault(str(method), method | {"regions": []})["regions"]
            regions += [summary["region"]] * (summary["region"] not in regions)
    return list(ways.values())


def imported_provenance(
    platform: ImportedPlatform, summaries: list[dict[str, Any]]
) -> dict[str, Any]:
    sources = _distinct(source for summary in summaries for source in summary["counter_sources"])
    if "simulated" in sources and len(sources) > 1:
        raise HwsweepError(
            f"The imports of platform '{platform.name}' hold simulated and real counts, which "
            "cannot share a dataset. Give one kind a `platform:` of its own."
        )
    return measured_provenance(platform.name, []) | {
        "counter_source": "+".join(sources) or "none",
        "groups": _distinct(group for summary in summaries for group in summary["groups"]),
        "imported": platform.files,
    }


def measured_provenance(platform: str, summaries: list[dict[str, Any]]) -> dict[str, Any]:
    measured = [summary for summary in summaries if summary["sittings"]]
    pins = [ActiveIdentity.model_validate(summary["pin"]) for summary in measured]
    if not all(pin.identity.shares_dataset_with(pins[0].identity) for pin in pins):
        raise HwsweepError(
            f"The regions of platform {platform} were measured on different hardware or with "
            "different counter sources, and cannot share a dataset. Give each kind of node its "
            "own platform name, or list only like regions under `regions:`."
        )
    sittings = [
        CollectorRecord.model_validate(each) for summary in measured for each in summary["sittings"]
    ]
    compiled = [pin for pin in pins if not pin.identity.compiler.startswith(PREBUILT)] or pins

    return {
        "platform": platform,
        "imported": [],
        "hardware": pins[0].identity.hardware.model_dump() if pins else None,
        "counter_source": next((p.counter_source for p in pins if p.groups), "none"),
        "device_facts": sittings[-1].device_facts if sittings else {},
        "region_sources": {
            summary["region"]: pin.identity.region_source
            for summary, pin in zip(measured, pins, strict=True)
        },
        "source_reason": pins[0].source_reason if pins else "",
        "groups": _distinct(group.name for pin in pins for group in pin.groups),
        "counters_left_out": explain_left_out(
            {event: cause for pin in pins for event, cause in pin.left_out.items()}
        ),
        "compilers": _distinct(
            " ".join((p.identity.compiler, *p.identity.flags)) for p in compiled
        ),
        "nodes": _distinct(each.node for each in sittings),
        "governors": _distinct(each.governor for each in sittings),
        "peaks_ghz": sorted({each.peak_ghz for each in sittings if each.peak_ghz}),
        "wait_policies": _distinct(each.wait_policy for each in sittings),
        "versions": _distinct(
            " ".join(item) for each in sittings for item in each.versions.items()
        ),
        "measured_on": _distinct(each.started[:10] for each in sittings),
        "node_seconds": sum(each.seconds for each in sittings),
        "sittings": len(sittings),
        "method": _method(measured),
        "measurements": [each for summary in measured for each in summary["measurements"]],
        "warnings": {warning: len(sittings) for pin in pins for warning in pin.warnings}
        | Counter(warning for each in sittings for warning in each.warnings),
    }
