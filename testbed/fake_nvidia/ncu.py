"""A FAKE of Nsight Compute, for the GPU that is absent. It prints in the real one's layout.

Its counts are made up: 1000 cycles a thread of the block, and that block's size for the rest.
"""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

SETTINGS = json.loads(os.environ["FAKE_GPU"])
FOLDER = Path(SETTINGS["folder"])
KNOWN = ["sm__cycles_elapsed", "sm__warps_active", "sm__ctas_launched", "dram__bytes"]


def value(metric, threads, counts):
    if metric.endswith(".nonsense"):
        return "n/a"
    given = [count for part, count in counts.items() if part in metric]
    return f"{given[0] if given else threads * (1000 if 'cycles' in metric else 1):,.2f}"


def profile(options, command):
    metrics, launches = options["--metrics"].split(","), FOLDER / "launches"
    assert options["--profile-from-start"] == "off"
    with (FOLDER / "starts").open("a") as starts:
        starts.write(".")
    launches.write_text("")
    env = os.environ | {"FAKE_NCU_LAUNCHES": str(launches)}
    code = abs(subprocess.run(command, env=env, check=False).returncode)
    error = SETTINGS.get("ncu_error")
    if shared := [metric for metric in metrics if metric in SETTINGS.get("shared", ())]:
        error = f"Failed to access the following {len(shared)} metrics: {', '.join(shared)}"
    with Path(options["--log-file"]).open("w") as log:
        log.write("==PROF== Connected to process 1 (python)\n")
        if error or code:
            log.write(f"==ERROR== {error or f'The application returned an error code ({code}).'}\n")
            return code or 1
        table = csv.writer(log, quoting=csv.QUOTE_ALL, lineterminator="\n")
        table.writerows([["ID", "Kernel Name", *sorted(metrics)], [""] * (2 + len(metrics))])
        for at, line in enumerate(launches.read_text().splitlines()):
            name, *launch = json.loads(line)
            table.writerow([at, name, *(value(metric, *launch) for metric in sorted(metrics))])
    return 0


def main(arguments):
    if "--version" in arguments:
        return print("NVIDIA (R) Nsight Compute (FAKE)\nVersion 2025.3.1.0 (build 0)")
    if "--query-metrics" in arguments:
        return print('"Metric name","Metric type"', *(f'"{n}","Counter"' for n in KNOWN), sep="\n")
    arguments.remove("--csv")
    end = arguments.index("--metrics") + 2
    return profile(dict(zip(arguments[:end:2], arguments[1:end:2], strict=True)), arguments[end:])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
