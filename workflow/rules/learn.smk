# Each job takes one core, since TabNet repeats itself only on one. They run side by side.


rule identify:
    input:
        lambda wildcards: pipeline.training_input(wildcards.platform, "identify"),
    output:
        stamp(layout.model("{platform}", "identify")),
    log:
        layout.log("identify", "{platform}"),
    params:
        depends_on=lambda wildcards: pipeline.digest("identify", wildcards.platform),
    shell:
        "{pipeline.job} identify {wildcards.platform} --log {log} --output {output}"


rule minimal:
    input:
        lambda wildcards: pipeline.training_input(wildcards.platform, "minimal"),
    output:
        stamp(layout.model("{platform}", "minimal")),
    log:
        layout.log("minimal", "{platform}"),
    params:
        depends_on=lambda wildcards: pipeline.digest("minimal", wildcards.platform),
    shell:
        "{pipeline.job} minimal {wildcards.platform} --log {log} --output {output}"


rule settings:
    input:
        lambda wildcards: pipeline.training_input(wildcards.platform, "settings"),
    output:
        stamp(layout.region_model("{platform}", "settings", "{region}")),
    log:
        layout.log("settings", "{platform}/{region}"),
    params:
        depends_on=lambda wildcards: pipeline.digest("settings", wildcards.platform),
    shell:
        "{pipeline.job} settings {wildcards.platform} {wildcards.region} --log {log} --output {output}"


rule tune:
    input:
        lambda wildcards: pipeline.training_input(wildcards.platform, "tune"),
        lambda wildcards: pipeline.region_settings(wildcards.platform),
    output:
        stamp(layout.model("{platform}", "tune")),
    log:
        layout.log("tune", "{platform}"),
    params:
        depends_on=lambda wildcards: pipeline.digest("tune", wildcards.platform),
    shell:
        "{pipeline.job} tune {wildcards.platform} --log {log} --output {output}"


rule search:
    input:
        lambda wildcards: pipeline.training_input(wildcards.platform, "search"),
        lambda wildcards: pipeline.peers(wildcards.platform),
    output:
        stamp(layout.region_model("{platform}", "search", "{region}")),
    log:
        layout.log("search", "{platform}/{region}"),
    params:
        depends_on=lambda wildcards: pipeline.digest("search", wildcards.platform),
    shell:
        "{pipeline.job} search {wildcards.platform} {wildcards.region} --log {log} --output {output}"


rule ladder:
    input:
        lambda wildcards: pipeline.training_input(wildcards.platform, "ladder"),
    output:
        stamp(layout.model("{platform}", "ladder")),
    log:
        layout.log("ladder", "{platform}"),
    params:
        depends_on=lambda wildcards: pipeline.digest("ladder", wildcards.platform),
    shell:
        "{pipeline.job} ladder {wildcards.platform} --log {log} --output {output}"


rule across:
    input:
        lambda wildcards: pipeline.training_input(wildcards.platform, "across"),
        lambda wildcards: pipeline.peers(wildcards.platform),
    output:
        stamp(layout.model("{platform}", "across")),
    log:
        layout.log("across", "{platform}"),
    params:
        depends_on=lambda wildcards: pipeline.digest("across", wildcards.platform),
    shell:
        "{pipeline.job} across {wildcards.platform} --log {log} --output {output}"


rule offload:
    input:
        lambda wildcards: pipeline.training_input(wildcards.platform, "offload"),
        lambda wildcards: pipeline.hosts(wildcards.platform),
    output:
        stamp(layout.model("{platform}", "offload")),
    log:
        layout.log("offload", "{platform}"),
    params:
        depends_on=lambda wildcards: pipeline.digest("offload", wildcards.platform),
    shell:
        "{pipeline.job} offload {wildcards.platform} --log {log} --output {output}"


rule placement:
    input:
        lambda wildcards: pipeline.training_input(wildcards.platform, "placement"),
    output:
        stamp(layout.model("{platform}", "placement")),
    log:
        layout.log("placement", "{platform}"),
    params:
        depends_on=lambda wildcards: pipeline.digest("placement", wildcards.platform),
    shell:
        "{pipeline.job} placement {wildcards.platform} --log {log} --output {output}"
