"""Whether a platform's results can be trusted. Each caveat of a whole platform is here, once."""

from collections.abc import Iterator, Sequence

from hwsweep.dataset.description import Dataset
from hwsweep.dataset.noise import AGREEMENT
from hwsweep.dataset.quality import KEPT
from hwsweep.report.findings import CAN_I_TRUST, Finding, holding, listed, percentage
from hwsweep.report.results import PlatformResults
from hwsweep.report.wording import counted
from hwsweep.store.provenance import IGNORES_THREADS

_USABLE_SHARE, _FEW_DISAGREEING = 0.75, 0.1
# No real platform is so much faster than another at the same problem.
_TOO_FAST = 100
_SIMULATED = (
    "The counters are simulated by Callgrind, which models two cache levels, no cycles and one "
    "thread at a time. Results that rest on counters will differ with real ones. "
    "All times are real."
)
_NO_ROUNDS = "No configuration was timed in two separate rounds, so drift between runs is unknown."
_NO_GPU = (
    "This device is not a GPU. Its times show that the kernels work, and say nothing about any GPU."
)


def trust(results: PlatformResults, platforms: Sequence[PlatformResults]) -> Finding:
    dataset = results.dataset
    doubts = [
        *holding((results.is_no_gpu, _NO_GPU), (results.simulated, _SIMULATED)),
        *holding((dataset.quality.rows.get(KEPT) and not dataset.round_agreement, _NO_ROUNDS)),
        *_noisy_regions(results),
        *_gaps(results),
        *_disturbance(results),
        *_beside_others(results, [each for each in platforms if each is not results]),
        *holding(
            (dataset.compilers[1:], "The regions were not all built with one compiler and flags.")
        ),
        *_from_collectors(dataset),
    ]
    basis = "hwsweep cannot check how imported files were measured." * bool(dataset.imported)
    return Finding(CAN_I_TRUST, _verdict(dataset, bool(doubts)), basis, doubts)


def _verdict(dataset: Dataset, has_doubts: bool) -> str:
    if not dataset.quality.rows.get(KEPT):
        return "No: there is no usable measurement yet."
    if not dataset.round_agreement:
        noise = dataset.time_noise and dataset.time_noise.cv_median
        repeated = f" Repetitions typically vary by {noise:.1%}." if noise else ""
        return f"That is hard to tell.{repeated}"
    spread = dataset.round_agreement.median
    rounds = f"a configuration's rounds typically differ by {spread - 1:.1%}"
    if spread > AGREEMENT:
        return f"Trust only the large differences. The times are noisy: {rounds}."
    if (share := dataset.round_agreement.share_disagreeing) > _FEW_DISAGREEING:
        return (
            f"Only in part. Most times repeat well: {rounds}. But in {share:.0%} of the "
            f"configurations they differ by over {AGREEMENT - 1:.0%}."
        )
    if has_doubts:
        return f"Only within the limits below. The times repeat well: {rounds}."
    return f"Yes. The times repeat well: {rounds}. hwsweep's checks found nothing amiss."


def _noisy_regions(results: PlatformResults) -> Iterator[str]:
    """A few among many steady ones, which the verdict's median would pass over."""
    agreement = results.dataset.round_agreement
    if agreement and agreement.median <= AGREEMENT:
        spreads = results.configurations("round_spread").groupby("region")["round_spread"].median()
        if noisy := results.dataset.longest_first(spreads.index[spreads > AGREEMENT]):
            yield (
                f"The times of {listed(noisy)} are noisy: their rounds typically differ by over "
                f"{AGREEMENT - 1:.0%}."
            )


def _gaps(results: PlatformResults) -> list[str]:
    dataset, failed = results.dataset, len(results.failures)
    kept, rows = dataset.quality.rows.get(KEPT, 0), sum(dataset.quality.rows.values())
    by_search = f", by a {dataset.search} search" * (
        dataset.search in ("random", "guided", "placement")
    )
    return holding(
        (
            dataset.incomplete,
            "Partial results: measuring is unfinished in "
            f"{counted(len(dataset.incomplete), 'shard')}.",
        ),
        (
            dataset.imported and kept < _USABLE_SHARE * rows,
            f"Only {kept:,} of the {rows:,} imported rows are usable "
            f"({percentage(kept / max(rows, 1))}).",
        ),
        (failed, f"{counted(failed, 'configuration')} failed."),
        (
            results.partial_sweeps,
            f"{counted(results.partial_sweeps, 'sweep')} timed only a part of the configurations"
            f"{by_search}, so a better one may exist.",
        ),
        (
            dataset.measurements,
            f"The store has several measurements of {counted(len(dataset.measurements), 'shard')}, "
            "and the results use one of each.",
        ),
    )


def _disturbance(results: PlatformResults) -> list[str]:
    dataset, let_through = results.dataset, int(results.labels["disturbed"].sum())
    again = " When the machine is quiet, run: hwsweep run --again disturbed" * (
        not dataset.imported
    )
    return holding(
        (
            dataset.disturbed,
            f"Other load disturbed {counted(len(dataset.disturbed), 'shard')}, which the best "
            f"settings, the models and the scores leave out.{again}",
        ),
        (
            let_through,
            f"The raised limits under cleaning: let disturbed times into "
            f"{counted(let_through, 'sweep')}. The table of best settings marks them, and their "
            "noise counts as regret.",
        ),
    )


def _beside_others(results: PlatformResults, others: Sequence[PlatformResults]) -> Iterator[str]:
    dataset = results.dataset
    if results.analysed.get("across") or results.analysed.get("search"):
        twins = [each.title for each in others if each.dataset.hardware == dataset.hardware]
        if dataset.hardware and twins:
            yield (
                f"This is the same hardware as {listed(twins)}. So scores with this platform held "
                "out, or with the others as history, say nothing of a new platform."
            )
        for other in others:
            if unlike := dataset.regions_unlike(other.dataset):
                yield (
                    f"{other.title} measured another version of the source of {listed(unlike)}. So "
                    "its measurements of those are neither history nor training data here, unless "
                    "they are a program's, which each platform builds for itself."
                )
    slower = (each for each in others if dataset.imported and results.speed_over(each) > _TOO_FAST)
    if far_slower := next(slower, None):
        yield (
            f"Its times are over {_TOO_FAST} times shorter than {far_slower.title}'s for the same "
            "region and size. Check their unit, and that the kernel did its work."
        )


def _from_collectors(dataset: Dataset) -> Iterator[str]:
    for warning, count in dataset.warnings.items():
        seen = f" (Seen in {count} of {dataset.sittings} measuring jobs.)"
        # The jobs are all the programs', so the count would make one's fault look occasional.
        yield warning + seen * (count < dataset.sittings and not warning.endswith(IGNORES_THREADS))
