# One rule for each analysis, under its name. Each job takes one core, since TabNet repeats itself
# only on one. They run side by side.
for analysis in ANALYSES.values():
    region = "{region}" if analysis.regions else ""

    rule:
        name:
            analysis.name
        input:
            lambda wildcards, a=analysis: pipeline.analysis_input(a, wildcards.platform),
        output:
            stamp(layout.model("{platform}", analysis.name) / region),
        log:
            layout.log(analysis.name, Path("{platform}", region)),
        params:
            depends_on=lambda wildcards, a=analysis: pipeline.digest(a.name, wildcards.platform),
            stage=analysis.name,
            region=region,
        shell:
            "{pipeline.job} {params.stage} {wildcards.platform} {params.region} --log {log}"
