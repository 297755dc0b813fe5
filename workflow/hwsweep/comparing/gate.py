"""Whether a comparison lets a change through, as in continuous integration."""

from dataclasses import dataclass

from hwsweep.comparing.result import Compared, Comparison, Gap

# Exit statuses. An error has 1, and a wrong option 2.
PASSED, WORSE, UNDECIDED = 0, 3, 4
# Noise that could hide a ratio of this many times the limit's is no evidence for passing.
_FAR = 1.5


@dataclass(frozen=True)
class Gate:
    # The greatest ratio that passes.
    limit: float
    status: int
    reasons: list[str]
    # What passes only because its interval is wide.
    not_ruled_out: list[str]


def shard_name(found: Compared | Gap) -> str:
    return " ".join(filter(None, (found.platform, found.region, found.size)))


def gate(comparison: Comparison, limit: float) -> Gate:
    """It passes only on evidence: a region of A that B cannot answer for keeps it shut."""
    worse, undecided, open_ = [], [], []
    for gap in comparison.gaps:
        if gap.kind == "failed_in_b":
            worse.append(f"{shard_name(gap)} failed in B: {gap.reason}")
        elif gap.kind == "doubtful" or (gap.kind == "only_in_a" and gap.configurations is None):
            undecided.append(f"{shard_name(gap)}: {gap.reason}")
    for each in comparison.regions:
        name = shard_name(each)
        # Of many parts that are all just within the limit, some will pass it by chance.
        parts = [
            part
            for part in each.parts
            if part.ratio > limit and part.interval[0] > max(1, min(limit, each.ratio))
        ]
        if each.verdict == "slower" and each.ratio > limit:
            worse.append(f"{name} takes {each.ratio:.3g}× as long")
        elif parts:
            worse.append(f"{name} takes {parts[0].ratio:.3g}× as long at {parts[0].name}")
        elif not (each.interval and each.uncorrected_interval):
            undecided.append(f"{name} has one round, and a verdict needs two or more")
        elif each.uncorrected_interval[0] > limit or each.uncorrected_interval[1] > _FAR * limit:
            undecided.append(
                f"{name} took {each.ratio:.3g}× as long, and its rounds and the drift allow "
                f"{each.uncorrected_interval[1]:.3g}×"
            )
        elif (part := each.suspect) and part.ratio > _FAR * limit:
            slow = f"{name} took {part.ratio:.3g}× as long at {part.name}"
            undecided.append(f"{slow}, and needs more rounds")
        elif part and part.ratio > limit:
            open_.append(f"{name} at {part.name}, where it took {part.ratio:.3g}× as long")
        elif each.interval[1] > limit:
            open_.append(name)
    if not comparison.regions:
        undecided.append("nothing could be compared")
    status = WORSE if worse else UNDECIDED if undecided else PASSED
    return Gate(limit, status, worse + undecided, open_)
