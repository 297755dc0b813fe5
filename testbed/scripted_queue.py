"""A SCRIPTED queue and clock for the dispatcher, in place of SLURM."""

from hwsweep.cluster.queue import SlurmError
from hwsweep.cluster.slurm import parse_jobs, parse_node_kinds

SINFO = """\
cpu*|256000|1-00:00:00|64|(null)|NO|icelake,ib
cpu*|512000|1-00:00:00|128|(null)|NO|genoa,ib
gpu|512000|12:00:00|64|gpu:a100:4(S:0-1),shard:a100:16|FORCE:1|(null)
old|32000|infinite|8|(null)|YES:4|(null)
"""


class ScriptedQueue:
    """Each job follows `script`: from so many seconds after its submission, a state and reason."""

    def __init__(self, script=(), accounts=False, away_until=0):
        self.script, self.accounts, self.away_until = script, accounts, away_until
        self.now, self.asked, self.refusals = 0, 0, []
        self.submitted, self.ended, self.nodes, self.cancelled_at = [], {}, {}, []

    def submit(self, task, request):
        if self.refusals:
            raise SlurmError(self.refusals.pop(0))
        self.submitted.append((task.label, request, self.now))
        return str(len(self.submitted) - 1)

    def jobs(self):
        self.asked += 1
        lines = []
        for number, (label, request, at) in enumerate(self.submitted):
            reached = [step[1:] for step in self.script if step[0] <= self.now - at]
            state, reason = self.ended.get(number) or [("PENDING", "None"), *reached][-1]
            node = self.nodes.get(number, "")
            limit, count = request["runtime"], request["nodes"]
            lines.append(f"{number}|{state}|{reason}|{limit}:00|{node}|{count}|{label}")
        return parse_jobs("\n".join(lines))

    def cancel(self, jobs):
        self.ended |= {int(job.id): ("CANCELLED", "None") for job in jobs}
        self.cancelled_at.append(self.now)

    def node_kinds(self, partition):
        return parse_node_kinds(SINFO, partition)

    def nodes_are_away(self, partition):
        return self.now < self.away_until

    def enforces_accounts(self):
        return self.accounts
