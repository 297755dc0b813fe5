"""Offload advice as it is printed."""

from hwsweep.advice.offload import Gain, OffloadAdvice, Offloaded
from hwsweep.cli.printable import plain
from hwsweep.cli.region_detail import region_blocks
from hwsweep.report.wording import duration
from hwsweep.study.hardware import format_bytes


def _gain(gain: Gain) -> str:
    change = "saves" if gain.seconds_saved > 0 else "loses"
    return f"{gain.speedup:.3g}× as fast, which {change} {duration(abs(gain.seconds_saved))}"


def _verdict(moving: Gain, resident: Gain, error: float | None) -> str:
    verdict, deciding = "offload it", moving.speedup
    if moving.speedup <= 1:
        verdict, deciding = "offload it only if its data can stay there", resident.speedup
    if resident.speedup <= 1:
        verdict = "leave it on the CPU"
    is_close = error and 1 / error < deciding < error
    return verdict + ", though that is within the typical error" * bool(is_close)


def _break_even(moved: int | None) -> str:
    if not moved:
        return "it is not expected to break even with transfers in every call, however small"
    return f"it breaks even if a call moves about {format_bytes(moved)}, both ways together"


def _rows(region: Offloaded, error: float | None) -> list[tuple[str, str]]:
    rows = []
    if region.with_transfers and region.data_resident:
        rows = [
            ("advice", _verdict(region.with_transfers, region.data_resident, error)),
            ("offloaded", f"{_gain(region.with_transfers)}, with transfers in every call"),
            ("", f"{_gain(region.data_resident)}, with its data moved once"),
        ]
    elif region.without_transfers:
        rows = [
            ("advice", "undecided until --arrays declares what it moves"),
            ("offloaded", f"{_gain(region.without_transfers)}, without transfers"),
            ("", _break_even(region.break_even_bytes)),
        ]
    rows += [("assumed", each) for each in region.assumed]
    lines = (region.directive or "").splitlines()
    return rows + [("directive" * (not at), line) for at, line in enumerate(lines)]


def _kernel_lines(advice: OffloadAdvice) -> list[str]:
    def rows(region: Offloaded) -> list[tuple[str, str]]:
        if not (gain := region.without_transfers):
            return []
        return [("kernel", f"{float(f'{gain.speedup:.3g}'):,g}× as fast, without transfers")]

    tested = "It was never tested on unseen kernels, which needs two families of them."
    if score := advice.held_out:
        tested = (
            f"On families of kernels that it never saw, it was typically off by "
            f"{score.error:.2f}×, and one time in ten by over {score.p90_error:.2f}×."
        )
    return [tested, str(advice.no_verdict), *region_blocks(advice.regions, rows), ""]


def offload_text(advice: OffloadAdvice) -> str:
    if not advice.regions:
        return plain([f"hwsweep: {note}" for note in advice.notes])
    source = "SIMULATED" if advice.counter_source == "simulated" else advice.counter_source
    counters = f" and the {source} counters {', '.join(advice.counters)}" * bool(advice.counters)
    device = f" ({advice.device.model})" if advice.device else ""
    lines = [
        "",
        f"Offloading from {advice.platform} to {advice.gpu}{device}, by the {advice.answer}, "
        f"from times{counters}.",
    ]
    if advice.device and not advice.device.is_gpu:
        lines.append("THIS DEVICE IS NOT A GPU, so these figures show the mechanism only.")
    lines += _kernel_lines(advice) if advice.no_verdict else _verdict_lines(advice)
    return plain([*lines, *(f"Note: {note}" for note in advice.notes)])


def _verdict_lines(advice: OffloadAdvice) -> list[str]:
    lines = []
    if not (score := advice.held_out):
        lines.append("It was never tested on unseen computations, which needs two of them.")
    elif any(region.with_transfers for region in advice.regions):
        lines.append(
            "On computations that it never saw, with their arrays declared, it was typically off "
            f"by {score.error:.2f}×, and one time in ten by over {score.p90_error:.2f}×."
        )
    if any(region.without_transfers for region in advice.regions):
        lines.append("For regions without declared arrays, its error is not known.")
    lines += [
        *region_blocks(advice.regions, lambda each: _rows(each, score.error if score else None)),
        "",
        "Every region is taken to port to a GPU as well as the suite's loop nests do.",
    ]
    if any(region.directive for region in advice.regions):
        lines.append(
            "A directive takes the place of the region's own. It needs every array and shared "
            "scalar that the region writes to be declared, so check the results once."
        )
    return lines
