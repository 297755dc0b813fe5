# These rules take all the cores, so that locally nothing else of the workflow runs beside them.


rule probe:
    output:
        layout.probe("{platform}"),
    log:
        layout.log("probe", "{platform}"),
    threads: workflow.cores
    shell:
        "{pipeline.job} probe {wildcards.platform} --log {log} {pipeline.probe_options}"


rule measure:
    input:
        lambda wildcards: pipeline.probe_of(wildcards.shard),
    output:
        layout.manifest("{shard}"),
    log:
        layout.log("collect", "{shard}"),
    wildcard_constraints:
        shard=pipeline.pending_pattern,
    priority: 1
    threads: workflow.cores
    shell:
        "{pipeline.job} collect {wildcards.shard} --log {log}"
