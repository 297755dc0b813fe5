rule identify:
    input:
        lambda wildcards: pipeline.summaries(wildcards.platform),
        layout.dataset("{platform}"),
        lambda wildcards: pipeline.settings("identify", wildcards.platform),
    output:
        directory(layout.identifier("{platform}")),
    log:
        layout.log("identify", "{platform}"),
    threads: 4
    params:
        depends_on=lambda wildcards: pipeline.digest("identify", wildcards.platform),
    shell:
        "{pipeline.job} identify {wildcards.platform} --threads {threads} --log {log}"
