# A checkpoint, since the platforms in an entry's files are unknown until they are read. Its input
# is a digest of those files' names, sizes and times.
checkpoint read_import:
    input:
        layout.settings("import", "{entry}"),
    output:
        stamp(layout.imported("{entry}")),
    log:
        layout.log("import", "{entry}"),
    threads: 2
    params:
        depends_on=lambda wildcards: pipeline.digest("import", wildcards.entry),
    shell:
        "{pipeline.job} import {wildcards.entry} --log {log} --output {output}"


rule summarise_imports:
    input:
        lambda wildcards: pipeline.imports_of(wildcards.platform),
        layout.settings("summarise", None),
    output:
        stamp(layout.imported_summaries("{platform}")),
    log:
        layout.log("summarise", "{platform}"),
    params:
        depends_on=pipeline.digest("summarise"),
    shell:
        "{pipeline.job} summarise {wildcards.platform} --log {log} --output {output}"
