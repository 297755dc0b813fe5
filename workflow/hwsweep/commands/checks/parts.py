"""The process that does one part. It prints each finding as a line of JSON."""

import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hwsweep.commands.checks.process import GRACE_S, Order
from hwsweep.commands.checks.saved_study import CPU
from hwsweep.commands.gpu_choice import platforms_to_check
from hwsweep.errors import HwsweepError, Interrupted, StorageError
from hwsweep.jobs.messages import show_messages
from hwsweep.project.manifest import read_manifest
from hwsweep.project.study import Study, open_study
from hwsweep.store.pins import read_pin
from hwsweep.store.uncounted import explain_left_out
from hwsweep.sweeps.collect import collect
from hwsweep.sweeps.kernels.selfcheck import COMPARISONS, check_gpu
from hwsweep.sweeps.probe import probe_platform
from hwsweep.sweeps.sweeper import Finding

# Any other part is the sweep of the platform that it is named after.
CHECK, PAPI = "check", "papi"


def _check(order: Order) -> Iterator[Finding]:
    source = Path(order.source) if order.source else None
    ((platform, kernels),) = platforms_to_check(source, order.platform, order.keys).values()
    # Should time run out, the counters have been compared with arithmetic.
    compared = {each.kernel for each in COMPARISONS}
    return check_gpu(platform, sorted(kernels, key=lambda kernel: kernel.name not in compared))


def _thawed(order: Order, platform: str) -> Study:
    return open_study(Path(order.root), {"platforms": {platform: {"frozen": False}}})


def _probe_papi(order: Order) -> Iterator[Finding]:
    study = _thawed(order, CPU)
    try:
        # The rest is for starting, building, and storing what was found.
        probe_platform(study, CPU, most_s=order.seconds / 2)
    except (Interrupted, StorageError):
        raise
    except HwsweepError as error:
        yield Finding("no", PAPI, f"{error} The CPU's sweep takes times alone.")
        return
    pin = read_pin(study.layout.store, CPU, next(iter(study.regions[CPU])))
    assert pin
    yield Finding("ok", PAPI, f"{len(pin.counters)} counters in {len(pin.groups)} group(s).")
    for sentence in explain_left_out(pin.left_out):
        yield Finding("no", PAPI, sentence)


def _sweep(order: Order) -> Iterator[Finding]:
    study = _thawed(order, order.part)
    # Every region's smallest size first, so that a sweep that is cut short has them all.
    for shard in sorted(study.shards(order.part), key=study.size_rank):
        collect(study, shard)
        if error := read_manifest(study.layout, shard).error:
            yield Finding("error", order.part, f"{shard.region} at {shard.size}: {error}")


def _findings(order: Order) -> Iterator[Finding]:
    try:
        yield from {CHECK: _check, PAPI: _probe_papi}.get(order.part, _sweep)(order)
    except Interrupted:
        raise
    except HwsweepError as error:
        yield Finding("error", order.part, str(error))


def main() -> int:
    order = Order.model_validate_json(sys.argv[1])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Ends it even if the command that started it was killed.
    signal.alarm(round(order.seconds + 2 * GRACE_S))
    # Whatever else prints goes among the progress.
    findings = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    show_messages()
    with suppress(Interrupted, KeyboardInterrupt):
        for finding in _findings(order):
            print(json.dumps(finding), file=findings, flush=True)
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
