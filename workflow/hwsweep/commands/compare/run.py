"""Comparing two named sides, one region at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hwsweep.commands.compare.history import origin
from hwsweep.commands.compare.names import SideName, parse_name
from hwsweep.commands.compare.sides import StudyReader, platform_pairs
from hwsweep.commands.compare.source import Loaded, Source
from hwsweep.commands.compare.values import ValueChoice
from hwsweep.comparing.estimates import Estimate, estimates
from hwsweep.comparing.matching import lone
from hwsweep.comparing.result import DRIFT, Comparison, Gap
from hwsweep.comparing.verdicts import judged
from hwsweep.errors import HwsweepError, suggestion
from hwsweep.store.measurement import Measurement
from hwsweep.store.provenance import VIRTUAL_MACHINE
from hwsweep.study.figures import matching

_SEPARATE_RUNS = "If each imported repetition was a run of its own, add --separate-runs."
_SAME_ROWS = "Both sides are the same measurement."
_SAME_BUILD = (
    "Both sides are one build on one kind of hardware, so only the machine's state differs."
)
_VIRTUAL = (
    "These are separate sweeps on a virtual machine, whose speed may have changed between them by "
    "far more than --drift. To be sure, sweep both versions as values of one parameter."
)


def compare_sides(
    a: str,
    b: str,
    study: Path = Path(),
    regions: Sequence[str] = (),
    drift: float = DRIFT,
    separate_runs: bool = False,
) -> Comparison:
    """`regions` are patterns of REGION or REGION/SIZE. It writes nothing in a study."""
    names = parse_name(a, study), parse_name(b, study)
    with TemporaryDirectory(prefix="hwsweep-compare-") as scratch:
        roots = enumerate({name.root.resolve(): name.root for name in names}.items())
        readers = {
            key: StudyReader(root, Path(scratch, str(n)), separate_runs) for n, (key, root) in roots
        }
        sources = [readers[name.root.resolve()].sources(name) for name in names]
        _require_regions(regions, [each for side in sources for each in side.values()])
        comparer = _Comparer(names, lambda *shard: _is_wanted(regions, *shard))
        found = [
            _on(platform, each)
            for platform, ours, theirs in platform_pairs(*sources)
            for each in comparer.platforms(ours, theirs)
        ]
    comparer.values.require_found()
    compared = judged([each for each in found if isinstance(each, Estimate)], drift)
    gaps = [each for each in found if isinstance(each, Gap)]
    return Comparison(a, b, drift, compared, gaps, list(comparer.notes))


@dataclass
class _Comparer:
    names: tuple[SideName, SideName]
    is_wanted: Callable[[str, str], bool]
    # Without repeats, in order.
    notes: dict[str, None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.values = ValueChoice(self.names[0].values, self.names[1].values)

    def platforms(self, a: Source | None, b: Source | None) -> Iterator[Estimate | Gap]:
        in_a, in_b = self._wanted(a), self._wanted(b)
        outdated = dict(b.outdated() if b else ())
        for region in in_a | in_b:
            ours, theirs = in_a.get(region, {}), in_b.get(region, {})
            found: list[Estimate | Gap] = [
                lone(region, size, size in ours)
                for size in ours | theirs
                if (size in ours) != (size in theirs)
            ]
            if a and b and (shared := [size for size in ours if size in theirs]):
                loaded = self.values.narrowed(a.load(region, shared), b.load(region, shared))
                if not loaded:
                    continue
                found += self._region(region, shared, *loaded)
            yield from found
            for pattern in [each for each in outdated if matching(each, [region])]:
                yield Gap(pattern, "", "doubtful", f"B {outdated.pop(pattern)}")

    def _wanted(self, source: Source | None) -> dict[str, dict[str, None]]:
        every: Mapping[str, Sequence[str]] = source.sizes if source else {}
        found = {r: dict.fromkeys(s for s in every[r] if self.is_wanted(r, s)) for r in every}
        return {region: sizes for region, sizes in found.items() if sizes}

    def _region(
        self, region: str, sizes: Sequence[str], a: Loaded, b: Loaded
    ) -> Iterator[Estimate | Gap]:
        for name, loaded in (("A", a), ("B", b)):
            for size, doubt in loaded.doubts.items():
                yield Gap(region, size, "doubtful", f"{name} {doubt}")
        doubted, place = a.doubts.keys() | b.doubts.keys(), {s: n for n, s in enumerate(sizes)}
        for each in sorted(estimates(region, a.side, b.side), key=lambda e: place[_size(e)]):
            if isinstance(each, Estimate):
                yield self._with_origin(each, a, b)
            elif not (each.size in doubted and each.kind.startswith("only_in")):
                yield each

    def _with_origin(self, estimate: Estimate, a: Loaded, b: Loaded) -> Estimate:
        compared = estimate.compared
        ours, theirs = (each.measurements.get(compared.size) for each in (a, b))
        notes = compared.notes
        if ours and theirs:
            self.notes |= dict.fromkeys(_differences(ours, theirs))
            if self.values.a == self.values.b and ours.pin.identity == theirs.pin.identity:
                notes = [*notes, _SAME_ROWS if ours.newness == theirs.newness else _SAME_BUILD]
        elif not estimate.whole:
            self.notes[_SEPARATE_RUNS] = None
        first, second = (origin(each) if each else None for each in (ours, theirs))
        return replace(estimate, compared=replace(compared, measured=(first, second), notes=notes))


def _size(found: Estimate | Gap) -> str:
    return found.size if isinstance(found, Gap) else found.compared.size


def _on(platform: str | None, found: Estimate | Gap) -> Estimate | Gap:
    if isinstance(found, Gap):
        return replace(found, platform=platform)
    return replace(found, compared=replace(found.compared, platform=platform))


def _differences(a: Measurement, b: Measurement) -> Iterator[str]:
    """Beside the code itself, since any of these may be the cause."""
    ours, theirs = a.pin.identity, b.pin.identity
    pairs = {
        "hardware": (str(ours.hardware), str(theirs.hardware)),
        "compiler": (ours.compiler, theirs.compiler),
        "flags": (" ".join(ours.flags), " ".join(theirs.flags)),
        "counter source": (ours.counter_source, theirs.counter_source),
        "harness protocol": (ours.harness_protocol, theirs.harness_protocol),
    }
    for name, (first, second) in pairs.items():
        if first != second:
            yield f"The sides differ in {name}: A has '{first}' and B '{second}'."
    is_virtual = any(VIRTUAL_MACHINE in each.warnings for each in (*a.sittings, *b.sittings))
    if is_virtual and a.newness != b.newness:
        yield _VIRTUAL


def _is_wanted(patterns: Sequence[str], region: str, size: str) -> bool:
    return not patterns or any(matching(each, (region, f"{region}/{size}")) for each in patterns)


def _require_regions(patterns: Sequence[str], sources: Sequence[Source]) -> None:
    shards = [(r, s) for each in sources for r, sizes in each.sizes.items() for s in sizes]
    for pattern in patterns:
        if not any(_is_wanted([pattern], *shard) for shard in shards):
            known = sorted({region for region, _ in shards})[:200]
            raise HwsweepError(
                f"--region '{pattern}' matches nothing. {suggestion(pattern, known)}"
            )
