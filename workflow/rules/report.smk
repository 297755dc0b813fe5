rule draw:
    input:
        pipeline.datasets,
        pipeline.models,
        layout.settings("report", None),
    output:
        directory(layout.figures),
    log:
        layout.log("report", "figures"),
    params:
        depends_on=pipeline.digest("report"),
    shell:
        "{pipeline.job} figures --log {log}"


rule page:
    input:
        pipeline.datasets,
        pipeline.models,
        layout.settings("report", None),
        layout.figures,
    output:
        layout.report,
    log:
        layout.log("report", "page"),
    params:
        depends_on=pipeline.digest("report"),
    shell:
        "{pipeline.job} report --log {log}"
