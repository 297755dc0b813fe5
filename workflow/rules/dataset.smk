rule summarise:
    input:
        lambda wildcards: pipeline.manifests(wildcards.platform, wildcards.region),
        layout.settings("summarise", "{platform}"),
    output:
        stamp(layout.summary("{platform}", "{region}")),
    log:
        layout.log("summarise", "{platform}/{region}"),
    wildcard_constraints:
        # An imported platform's summaries would pass for a program's.
        platform=pipeline.measured_pattern,
    threads: 2
    params:
        depends_on=lambda wildcards: pipeline.digest("summarise", wildcards.platform),
    shell:
        "{pipeline.job} summarise {wildcards.platform} {wildcards.region} --log {log} --output {output}"


rule label:
    input:
        lambda wildcards: pipeline.summaries(wildcards.platform),
        lambda wildcards: pipeline.settings("dataset", wildcards.platform),
    output:
        stamp(layout.dataset("{platform}")),
    log:
        layout.log("dataset", "{platform}"),
    params:
        depends_on=lambda wildcards: pipeline.digest("dataset", wildcards.platform),
    shell:
        "{pipeline.job} dataset {wildcards.platform} --log {log} --output {output}"
