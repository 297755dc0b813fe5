"""Where a platform's dataset comes from, for dataset.json."""

from collections import Counter
from collections.abc import Iterable

from hwsweep.dataset.description import MethodOfRegions, Provenance
from hwsweep.errors import HwsweepError
from hwsweep.project.imports import ImportedPlatform
from hwsweep.store.provenance import PREBUILT
from hwsweep.store.uncounted import explain_left_out
from hwsweep.summarising.region_summary import ImportedSummary, MeasuredSummary


def _distinct(values: Iterable[str]) -> list[str]:
    return sorted(set(values))


def _methods(summaries: list[MeasuredSummary]) -> list[MethodOfRegions]:
    """Each way in which shards were measured, with their regions."""
    methods = {str(each): each for summary in summaries for each in summary.methods}
    return [
        MethodOfRegions(**dict(each), regions=[s.region for s in summaries if each in s.methods])
        for each in methods.values()
    ]


def imported_provenance(platform: ImportedPlatform, summaries: list[ImportedSummary]) -> Provenance:
    sources = _distinct(source for summary in summaries for source in summary.counter_sources)
    if "simulated" in sources and len(sources) > 1:
        raise HwsweepError(
            f"The imports of platform '{platform.name}' hold simulated and real counts, which "
            "cannot share a dataset. Give one kind a `platform:` of its own."
        )
    return Provenance(
        platform=platform.name,
        imported=platform.files,
        counter_source="+".join(sources) or "none",
        groups=_distinct(group for summary in summaries for group in summary.groups),
    )


def measured_provenance(platform: str, summaries: list[MeasuredSummary]) -> Provenance:
    measured = [summary for summary in summaries if summary.sittings]
    pin_of = {summary.region: summary.pin for summary in measured if summary.pin}
    pins = list(pin_of.values())
    if not all(pin.identity.shares_dataset_with(pins[0].identity) for pin in pins):
        raise HwsweepError(
            f"The regions of platform {platform} were measured on different hardware or with "
            "different counter sources, and cannot share a dataset. Give each kind of node its "
            "own platform name, or list only like regions under `regions:`."
        )
    sittings = [each for summary in measured for each in summary.sittings]
    compiled = [pin for pin in pins if not pin.identity.compiler.startswith(PREBUILT)] or pins

    return Provenance(
        platform=platform,
        hardware=pins[0].identity.hardware if pins else None,
        counter_source=next((p.counter_source for p in pins if p.groups), "none"),
        device_facts=sittings[-1].device_facts if sittings else {},
        region_sources={region: pin.identity.region_source for region, pin in pin_of.items()},
        source_reason=pins[0].source_reason if pins else "",
        groups=_distinct(group.name for pin in pins for group in pin.groups),
        counters_left_out=explain_left_out(
            {event: cause for pin in pins for event, cause in pin.left_out.items()}
        ),
        compilers=_distinct(" ".join((p.identity.compiler, *p.identity.flags)) for p in compiled),
        nodes=_distinct(each.node for each in sittings),
        governors=_distinct(each.governor for each in sittings),
        peaks_ghz=sorted({each.peak_ghz for each in sittings if each.peak_ghz}),
        wait_policies=_distinct(each.wait_policy for each in sittings),
        versions=_distinct(" ".join(item) for each in sittings for item in each.versions.items()),
        measured_on=_distinct(each.started[:10] for each in sittings),
        node_seconds=sum(each.seconds * each.nodes for each in sittings),
        sittings=len(sittings),
        method=_methods(measured),
        measurements=[each for summary in measured for each in summary.measurements],
        warnings={warning: len(sittings) for pin in pins for warning in pin.warnings}
        | Counter(warning for each in sittings for warning in each.warnings),
    )
