from snakemake.utils import min_version

from hwsweep.jobs.folders import stamp
from hwsweep.analyses.registry import ANALYSES
from hwsweep.engine.pipeline import load_pipeline

min_version("9.27")

pipeline = load_pipeline(workflow, config)
layout = pipeline.layout


wildcard_constraints:
    entry="[0-9a-f]+",
    name="[^/]+",
    platform="[^/]+",
    # A region, or a program with all its regions.
    region="[^/]+(?:/[^/]+)?",


onstart:
    pipeline.start()


onsuccess:
    pipeline.finish()


onerror:
    pipeline.fail()


include: "workflow/rules/measure.smk"
include: "workflow/rules/imports.smk"
include: "workflow/rules/dataset.smk"
include: "workflow/rules/analyses.smk"
include: "workflow/rules/report.smk"


# Each target names all that it rests on. Otherwise an incomplete shard or a damaged folder would
# trigger nothing while the results built from it exist.


rule report:
    default_target: True
    input:
        pipeline.manifests(),
        pipeline.imports(),
        pipeline.datasets,
        pipeline.models,
        layout.figure_index,
        layout.report,


rule figures:
    input:
        pipeline.manifests(),
        pipeline.imports(),
        pipeline.datasets,
        pipeline.models,
        layout.figure_index,


rule models:
    input:
        pipeline.manifests(),
        pipeline.imports(),
        pipeline.datasets,
        pipeline.models,


rule dataset:
    input:
        pipeline.manifests(),
        pipeline.imports(),
        pipeline.datasets,


rule collect:
    input:
        pipeline.manifests(),


rule probes:
    input:
        pipeline.probes(),


rule pilots:
    input:
        pipeline.pilots(),
