"""A study folder for tests, driven as a user would drive it or, for speed, in this process."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import yaml

from hwsweep.analyses.job import Job
from hwsweep.analyses.registry import ANALYSES
from hwsweep.project.imports import entries, imported_platforms
from hwsweep.project.study import open_study
from hwsweep.study.config import Config
from hwsweep.summarising.dataset import build_dataset
from hwsweep.summarising.read_import import read_entry
from hwsweep.summarising.summarise import summarise
from hwsweep.summarising.summarise_imports import summarise_imports
from hwsweep.sweeps.collect import collect
from hwsweep.sweeps.probe import probe_platform

BIN = Path(sys.executable).parent
CHECKOUT = Path(__file__).parents[1]
PARAMETERS = ["param.threads", "param.affinity", "param.schedule", "param.chunk"]
KEY = ["platform", "region", "size", "identity", *PARAMETERS, "group", "repetition"]
STATIC, DYNAMIC, GUIDED = ({"schedule": name} for name in ("static", "dynamic", "guided"))
# The tests run side by side, and so disturb one another.
ANY_LOAD = {"max_other_load": 10_000, "max_round_ratio": 1e12}

_REGION = """#define _GNU_SOURCE
#include "hwsweep.h"
#include <omp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
{state}
static omp_sched_t kind;
static int chunk;
void region_setup(size_t bytes) {{ hw_alloc(bytes, 1); {setup} }}
void region_reset(void) {{ {reset} }}
void region_run(void) {{ omp_get_schedule(&kind, &chunk); {run} }}
bool region_check(hw_sample sample) {{ (void)sample; return {check}; }}
"""


def hwsweep(*arguments, env=None, **options):
    command = [BIN / "hwsweep", *map(str, arguments)]
    environment = os.environ | (env or {})
    return subprocess.run(
        command, capture_output=True, text=True, env=environment, timeout=900, **options
    )


@contextmanager
def other_load():
    """A busy process that is not this one's child, whose time would count as our own."""
    command = ["sh", "-c", 'timeout 120 sh -c "while :; do :; done" >/dev/null & echo $!']
    pid = int(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGTERM)


class StudyFolder:
    def __init__(self, root):
        self.root = root
        self.platform = {
            "regions": ["stream/triad"],
            "threads": [1],
            "sizes": ["L1x0.5"],
            "counters": "none",
        }
        self.config = {"repetitions": 4, "rounds": 2, "platforms": {"local": self.platform}}
        self.set()

    @property
    def results(self):
        return self.root / "results"

    def set(self, **keys):
        """Each key goes to the top level if it belongs there, and else to the platform."""
        for key, value in keys.items():
            (self.config if key in Config.model_fields else self.platform)[key] = value
        self.config["cleaning"] = ANY_LOAD | self.config.get("cleaning", {})
        (self.root / "config").mkdir(parents=True, exist_ok=True)
        (self.root / "config/config.yaml").write_text(yaml.safe_dump(self.config))
        return self

    def on_slurm(self, **keys):
        self.platform["slurm"] = keys
        return self.set()

    def add_region(self, name, state="", setup="", reset="", run="", check="true"):
        (self.root / "regions").mkdir(exist_ok=True)
        source = _REGION.format(state=state, setup=setup, reset=reset, run=run, check=check)
        (self.root / f"regions/{name}.c").write_text(source)
        return f"user/{name}"

    def open(self):
        return open_study(self.root)

    def share_builds(self, tmp_path_factory):
        """The preloaded libraries take longer to build than most tests to run."""
        builds = tmp_path_factory.getbasetemp() / "program-builds"
        builds.mkdir(exist_ok=True)
        (self.results / "work").mkdir(parents=True)
        (self.results / "work/build").symlink_to(builds)

    def collect(self, remeasure=False):
        study = self.open()
        for name in study.config.platforms:
            probe_platform(study, name, remeasure)
            for job in study.measure_jobs(study.shards(name)):
                collect(study, job)
        return self.rows()

    def build_dataset(self, name="local"):
        study = self.open()
        for region in study.regions[name]:
            summarise(study, name, region)
        build_dataset(study, name)
        return self.read_json(f"dataset/{name}/dataset.json")

    def build_imports(self):
        """Each imported platform's dataset.json."""
        study = self.open()
        for key in entries(study):
            read_entry(study, key)
        names = list(imported_platforms(study))
        for name in names:
            summarise_imports(study, name)
            build_dataset(study, name)
        return {name: self.read_json(f"dataset/{name}/dataset.json") for name in names}

    def analyse(self, analysis, platform, region=""):
        """Runs one job in this process, and returns the JSON of its result."""
        job = Job(self.open(), analysis, platform, region)
        job.run()
        return json.loads((job.folder / ANALYSES[analysis].result_file).read_text())

    def command(self, name, *arguments, **options):
        return hwsweep(name, "-C", self.root, *arguments, **options)

    def run(self, *arguments, **options):
        done = self.command("run", *arguments, **options)
        assert done.returncode == 0 and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done

    def read_json(self, name):
        return json.loads((self.results / name).read_text())

    def parts(self):
        return sorted((self.results / "store").rglob("*.parquet"))

    def rows(self):
        """Every row of every file, read with no help from hwsweep."""
        tables = [pd.read_parquet(path) for path in self.parts()]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=KEY)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.pieces = [], [], []
        self.feed(path.read_text())
        self.text = " ".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.handle_endtag(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_endtag(self, tag):
        # A link may stand in the middle of a sentence.
        self.pieces.append("" if tag == "a" else " ")

    def handle_data(self, data):
        self.pieces.append(data)


def jobs_run(done):
    """The stages that announced themselves."""
    stages = {"import", "summarise", "dataset", *ANALYSES, "figures", "report"}
    words = [line.split()[0] for line in done.stderr.splitlines() if line.strip()]
    return {"collect" if word[0] == "[" else word for word in words} & {"collect", *stages}


def stamps(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files, f"{folder} has no file that could change"
    return {str(path.relative_to(folder)): path.stat().st_mtime_ns for path in files}


def on_grid(rows):
    return rows[rows["chosen_by"] != "default"]


def all_kept(before, after):
    """Whether every earlier row is still there with its time, so was not measured again."""
    columns = [*KEY, "time_s"]
    earlier = before[columns].drop_duplicates()
    assert len(earlier), "there were no rows to keep"
    return len(earlier.merge(after[columns].drop_duplicates())) == len(earlier)
