rule summarise:
    input:
        lambda wildcards: pipeline.manifests(wildcards.platform, wildcards.region),
    output:
        directory(layout.summary("{platform}", "{region}")),
    log:
        layout.log("summarise", "{platform}/{region}"),
    params:
        depends_on=lambda wildcards: pipeline.digest("summarise", wildcards.platform),
    shell:
        "{pipeline.job} summarise {wildcards.platform} {wildcards.region} --log {log}"


rule label:
    input:
        lambda wildcards: pipeline.summaries(wildcards.platform),
    output:
        directory(layout.dataset("{platform}")),
    log:
        layout.log("dataset", "{platform}"),
    params:
        depends_on=pipeline.digest("dataset"),
    shell:
        "{pipeline.job} dataset {wildcards.platform} --log {log}"
