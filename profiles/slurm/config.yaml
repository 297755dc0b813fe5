# Partitions, accounts and limits come from the study's config: see docs/guides/run-on-a-cluster.md.
executor: slurm
# Each platform's `max_nodes` limits what is in the queue.
jobs: unlimited
keep-going: true
rerun-incomplete: true
# The default solver is slow with thousands of jobs, and here has nothing to decide.
scheduler: greedy
# A shared file system may show a node's files to the login node only after a while.
latency-wait: 120
seconds-between-status-checks: 30
