"""A real SLURM cluster of pretend nodes on this machine, listening on loopback alone."""

import getpass
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

DAEMONS = ("munged", "slurmctld", "slurmd")
CPUS = len(os.sched_getaffinity(0))
# Each node's features and generic resources.
NODES = {
    **dict.fromkeys(("a1", "a2"), "epyc"),
    "b1": "xeon",
    "c1": "fat Gres=gpu:a100:1",
    **dict.fromkeys(("d1", "d2"), "old"),
    "s1": "plain",
}
_PARTITIONS = {
    "cpu": "Nodes=a1,a2,b1 Default=YES MaxTime=INFINITE",
    "gpu": "Nodes=c1 MaxTime=30",
    "short": "Nodes=d1,d2 MaxTime=1",
    "shared": "Nodes=s1 MaxTime=15",
    "crowded": "Nodes=b1 OverSubscribe=FORCE:4",
}
_SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/controller.log
SlurmdLogFile={folder}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
JobAcctGatherType=jobacct_gather/none
AccountingStorageType=accounting_storage/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
ReturnToService=2
MinJobAge=3600
GresTypes=gpu
"""


def find_program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


def eventually(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return found


def _free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.env = {"SLURM_CONF": str(folder / "slurm.conf"), "MODULEPATH": str(folder / "modules")}

    def call(self, *command):
        done = subprocess.run(command, env=os.environ | self.env, capture_output=True, text=True)
        return done.stdout

    def jobs(self, study):
        """Each job that the study has had, oldest first, as scontrol describes it."""
        found = []
        for record in self.call("scontrol", "show", "jobs").split("\n\n"):
            job = dict(re.findall(r"(\w+)=(\S*)", record))
            job |= re.findall(r"^ +(Comment|WorkDir)=(.*?) *$", record, re.MULTILINE)
            if job.get("WorkDir") == str(study.root):
                found.append(job)
        return sorted(found, key=lambda job: int(job["JobId"]))

    def add_module(self, name, line):
        path = self.folder / "modules" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#%Module\n{line}\n")


def _host_and_prefix():
    """Daemons listen on their host name's address, so they get a name that means loopback."""
    with suppress(OSError):
        if socket.gethostbyname(socket.gethostname()) == "127.0.0.1":
            return socket.gethostname().partition(".")[0], []
    return "localhost", ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"]


def _configure(folder, host):
    port, *ports = _free_ports(1 + len(NODES))
    lines = [_SETTINGS.format(host=host, port=port, user=getpass.getuser(), folder=folder)]
    shape = f"CPUs={CPUS} Sockets=1 CoresPerSocket={CPUS} ThreadsPerCore=1 RealMemory=6000"
    for (name, features), node_port in zip(NODES.items(), ports, strict=True):
        address = f"NodeHostname={host} NodeAddr=127.0.0.1 Port={node_port}"
        lines.append(f"NodeName={name} {address} {shape} Features={features}")
    lines += [f"PartitionName={name} {rest} State=UP" for name, rest in _PARTITIONS.items()]
    (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
    # No GPU is used. SLURM only wants a device file that exists.
    (folder / "gres.conf").write_text("NodeName=c1 Name=gpu Type=a100 File=/dev/null\n")
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)


@contextmanager
def running_cluster():
    # Not under pytest's folder, whose path may be too long for a socket.
    with TemporaryDirectory(prefix="slurm-") as name, ExitStack() as stack:
        folder = Path(name)
        host, prefix = _host_and_prefix()
        _configure(folder, host)
        cluster = Cluster(folder)

        def start(program, *options):
            command = [*prefix, find_program(program), *options]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            daemon = subprocess.Popen(command, env=os.environ | cluster.env, **quiet)
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "log", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.sock", *files)
        eventually((folder / "munge.sock").exists, 30)
        start("slurmctld", "-D")
        for node in NODES:
            start("slurmd", "-D", "-N", node)
        eventually(lambda: set(cluster.call("sinfo", "-h", "-o", "%T").split()) == {"idle"}, 60)
        try:
            yield cluster
        finally:
            cluster.call("scancel", f"--user={getpass.getuser()}")
            eventually(lambda: not cluster.call("squeue", "-h"), 60)


if __name__ == "__main__":
    # To try the cluster guide without a cluster.
    with running_cluster() as started:
        print(
            *(f"export {key}={value}" for key, value in started.env.items()), sep="\n", flush=True
        )
        signal.signal(signal.SIGTERM, lambda *_: None)
        signal.signal(signal.SIGINT, lambda *_: None)
        signal.pause()
