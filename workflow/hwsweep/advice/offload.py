"""Which of a program's regions would gain from a GPU. See docs/reference/offloading.md."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, Field

from hwsweep.advice.advise import files_for, program_for
from hwsweep.advice.arrays import RegionArrays, by_region, read_arrays
from hwsweep.advice.directives import directive_for
from hwsweep.advice.document import Region
from hwsweep.advice.model import Model, find_offload_model
from hwsweep.advice.profile import Consent, Profile, never
from hwsweep.analyses.offload.imported_cases import work_of
from hwsweep.analyses.offload.result import Forecasts, KernelScore, Pair
from hwsweep.dataset.labels import THREADS
from hwsweep.dataset.signatures import INSTRUCTIONS
from hwsweep.errors import HwsweepError
from hwsweep.learn.kernel_speedup import KernelSpeedupModel
from hwsweep.learn.offload import OffloadModel
from hwsweep.measure.preload.binaries import require_watchable
from hwsweep.measure.topology import read_topology
from hwsweep.study.hardware import Device, format_bytes
from hwsweep.study.imports import ReadOptions

FORMAT_VERSION = 1
# A call this far outside the training's times or bytes is an extrapolation.
_BEYOND = 4
_UNTIMED = "It has no time of its own, so nothing is predicted."


class Gain(BaseModel):
    speedup: float
    # Over all its calls; negative for a loss.
    seconds_saved: float


class Offloaded(Region):
    # These three need declared arrays.
    with_transfers: Gain | None = None
    # With its data moved once, and left on the device between calls.
    data_resident: Gain | None = None
    bytes_moved: int | None = None
    # These two stand in for them. The bytes are a call's, both ways together; 0 if it never gains.
    without_transfers: Gain | None = None
    break_even_bytes: int | None = None
    precision: str | None = None
    assumed: list[str] = Field([])
    directive: str | None = None


class OffloadAdvice(BaseModel):
    format_version: int = FORMAT_VERSION
    command: list[str] | None = None
    exit_status: int | None = None
    platform: str
    gpu: str
    # None if the GPU's platform is imported.
    device: Device | None
    counter_source: str
    counters: list[str]
    # `model` or `roofline`, and its scores with transfers on held-out computations.
    # They were made with the true bytes, so they hold only for regions with declared arrays.
    answer: str
    # An imported pair answers by another method, and is scored without transfers.
    held_out: Forecasts | KernelScore | None
    # Of an imported pair: why its regions have only `without_transfers`.
    no_verdict: str | None = None
    regions: list[Offloaded]
    notes: list[str]


def offload_files(
    root: Path,
    gpu: str,
    platform: str | None,
    arrays: Path | None,
    paths: Sequence[Path],
    options: ReadOptions,
) -> OffloadAdvice:
    declared, model = read_arrays(arrays), find_offload_model(root, gpu, platform, None)
    if not (gains := model.card.of_import):
        return _advice(model, *files_for(model, paths, options), declared)
    if arrays:
        raise HwsweepError(f"--arrays does not apply here. {gains.no_verdict}")
    return _kernel_advice(model, *files_for(model, paths, options))


def offload_program(
    root: Path,
    gpu: str,
    platform: str | None,
    arrays: Path | None,
    command: Sequence[str],
    any_cpu: bool,
    consent: Consent = never,
) -> OffloadAdvice:
    """Whatever can be refused is refused before the program runs."""
    require_watchable(command[0])
    declared = read_arrays(arrays)
    model = find_offload_model(root, gpu, platform, read_topology().hardware)
    if gains := model.card.of_import:
        raise HwsweepError(
            f"{gains.no_verdict} For kernels' speed-ups alone, give files of the program's run "
            f"on the CPU, recorded like those of {model.card.platform}."
        )
    fitted = model.open()
    profile, _ = program_for(
        model, command, any_cpu, will_repeat=False, once=False, consent=consent
    )
    advice = _advice(model, fitted, profile, declared)
    assert profile.outcome
    advice.command, advice.exit_status = list(command), profile.outcome.exit_status
    if profile.side_by_side > 1:
        advice.notes.append("Several processes ran, and each is taken to have a GPU to itself.")
    return advice


def _advice(
    model: Model[Pair],
    fitted: dict[str, OffloadModel],
    profile: Profile,
    declared: dict[str, RegionArrays],
) -> OffloadAdvice:
    regions = [Offloaded(**dict(each)) for each in profile.regions]
    arrays, unused = by_region(declared, profile.regions)
    for at, region in enumerate(regions):
        if at in arrays:
            region.directive, notes = directive_for(region, arrays[at])
            region.notes = region.notes + notes
        if region.seconds and region.calls:
            _predict(region, profile.signatures.iloc[[at]], fitted, arrays.get(at), profile)
        else:
            region.notes.append(_UNTIMED)
    return _ranked(model, regions, profile.notes + unused * bool(regions))


def _kernel_advice(
    model: Model[Pair], fitted: KernelSpeedupModel, profile: Profile
) -> OffloadAdvice:
    regions = [Offloaded(**dict(each)) for each in profile.regions]
    cases = profile.signatures.assign(**work_of(profile.signatures))
    for at, region in enumerate(regions):
        case = cases.iloc[[at]]
        if not (region.seconds and region.calls):
            region.notes.append(_UNTIMED)
        elif lacking := [name for name in fitted.work if case[name].isna().all()]:
            region.notes.append(f"Nothing is predicted, since it lacks: {', '.join(lacking)}.")
        else:
            cpu_s = region.seconds / region.calls
            (speedup,) = fitted.speedups(case.assign(cpu_s=cpu_s))
            region.without_transfers = _gain(region.seconds, region.seconds / speedup)
            _note_extrapolation(region, cpu_s, fitted.cpu_s)
            if region.threads and fitted.threads and region.threads not in fitted.threads:
                region.notes.append("The study had no such thread count, so this is a guess.")
    return _ranked(model, regions, profile.notes)


def _ranked(model: Model[Pair], regions: list[Offloaded], notes: list[str]) -> OffloadAdvice:
    card = model.card
    return OffloadAdvice(
        platform=card.platform,
        gpu=card.gpu,
        device=card.device,
        counter_source=card.counter_source,
        counters=model.trained.counters,
        answer=model.trained.answer,
        held_out=model.trained.answers_score,
        no_verdict=card.of_import.no_verdict if card.of_import else None,
        regions=sorted(regions, key=_worth, reverse=True),
        notes=notes,
    )


def _worth(region: Offloaded) -> tuple[float, float]:
    """No saving is counted on for a region that would lose, or whose transfers are unknown."""
    if region.without_transfers:
        return 0, region.without_transfers.seconds_saved
    if not (region.with_transfers and region.data_resident):
        return -1, 0
    return max(region.with_transfers.seconds_saved, 0), region.data_resident.seconds_saved


def _predict(
    region: Offloaded,
    signature: pd.DataFrame,
    fitted: dict[str, OffloadModel],
    arrays: RegionArrays | None,
    profile: Profile,
) -> None:
    assert region.seconds
    region.precision = _precision(region, arrays, sorted(fitted))
    model, cpu_s = fitted[region.precision], region.seconds / region.calls
    case = signature.reindex(columns=[THREADS, INSTRUCTIONS, *model.counters]).astype(float)
    if model.counters and case[model.counters].isna().any(axis=None):
        region.notes.append("Some of its counters could not be read, so typical ones stand in.")
    case = case.assign(cpu_s=cpu_s)
    if arrays:
        moved = region.bytes_moved = _declared_bytes(region, arrays)
        case = case.assign(bytes=max(moved, 1))
        (gpu_s,), (transfer_s,) = model.gpu_s(case), model.roofline.transfer_s(case)
        region.with_transfers = _gain(region.seconds, region.calls * (gpu_s + transfer_s))
        region.data_resident = _gain(region.seconds, region.calls * gpu_s + transfer_s)
    else:
        reachable = round(cpu_s * model.roofline.most_bytes_per_s)
        guess = _guessed_bytes(region, reachable, profile.peak_bytes)
        (gpu_s,) = model.gpu_s(case.assign(bytes=max(guess, 1)))
        region.without_transfers = _gain(region.seconds, region.calls * gpu_s)
        moved = region.break_even_bytes = model.break_even_bytes(case)
    if moved > (largest := model.roofline.largest_bytes) * _BEYOND:
        region.notes.append(
            f"The study moved at most {format_bytes(largest)} in a call, so the time to move "
            f"{format_bytes(moved)} is a guess. Sweep larger sizes."
        )
    _note_extrapolation(region, cpu_s, model.cpu_s)


def _note_extrapolation(region: Offloaded, cpu_s: float, studied: tuple[float, float]) -> None:
    if not studied[0] / _BEYOND < cpu_s < studied[1] * _BEYOND:
        way = "shorter" if cpu_s < studied[0] else "longer"
        region.notes.append(f"A call is far {way} than any in the study, so this is a guess.")


def _gain(cpu_s: float, offloaded_s: float) -> Gain:
    return Gain(speedup=cpu_s / offloaded_s, seconds_saved=cpu_s - offloaded_s)


def _precision(region: Offloaded, arrays: RegionArrays | None, swept: list[str]) -> str:
    own = arrays.precision if arrays else None
    if own in swept:
        return str(own)
    why = f"the study has no {own}" if own else "no array says otherwise"
    region.assumed.append(f"It computes in {swept[0]}: {why}.")
    return swept[0]


def _declared_bytes(region: Offloaded, arrays: RegionArrays) -> int:
    there, back = arrays.moved("in", "inout"), arrays.moved("out", "inout")
    region.assumed.append(
        f"Each call moves {format_bytes(there)} to the device and {format_bytes(back)} back, "
        "as declared."
    )
    return there + back


def _guessed_bytes(region: Offloaded, reachable: int, peak_bytes: int) -> int:
    """An upper bound, and often far too high to charge transfers by."""
    each_way = min(reachable, peak_bytes or reachable)
    bound = "all the data that the process ever had in memory"
    if each_way == reachable:
        bound = "as much as this CPU was seen to get through in that time"
    region.assumed.append(
        f"For the gain without transfers, a call reads and writes {format_bytes(each_way)}, which "
        f"is {bound}. That is a guess."
    )
    return 2 * each_way
