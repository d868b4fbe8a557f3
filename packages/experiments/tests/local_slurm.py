"""A real one-node Slurm on loopback, with its own ports, key and folders."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from experiments_command import until

_CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={root}/munge.socket,cred_expire=5
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=1
MaxArraySize=4
ReturnToService=2
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000 Gres=gpu:tiny:1 Features=fast
PartitionName=main Nodes={host} Default=YES PriorityTier=1
PartitionName=urgent Nodes={host} PriorityTier=2
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@contextmanager
def cluster():
    path = f"{os.environ['PATH']}:/usr/sbin"
    programs = {n: shutil.which(n, path=path) for n in ("munged", "slurmctld", "slurmd", "sbatch")}
    if not all(programs.values()) or os.geteuid() != 0:
        pytest.skip("needs Slurm, munge and root")
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        root.chmod(0o755)
        for name in ("state", "spool"):
            (root / name).mkdir()
        host = socket.gethostname().partition(".")[0]
        (root / "slurm.conf").write_text(_CONFIG.format(root=root, host=host, ports=_free_ports()))
        (root / "gres.conf").write_text("Name=gpu Type=tiny File=/dev/null\n")
        (root / "key").touch(0o600)
        (root / "key").write_bytes(os.urandom(128))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", f"{root}/slurm.conf")

        def daemon(name, *arguments):
            # The logs go to pytest, which shows a failed test's part of them.
            process = subprocess.Popen([programs[name], *arguments])
            stack.callback(process.wait)
            stack.callback(process.terminate)

        files = f"--key-file={root}/key", f"--pid-file={root}/munge.pid", f"--seed-file={root}/seed"
        daemon("munged", "--foreground", "--force", f"--socket={root}/munge.socket", *files)
        until((root / "munge.socket").exists)
        daemon("slurmctld", "-D")
        daemon("slurmd", "-D", "-N", host)
        until(lambda: "idle" in slurm("sinfo", "--noheader", "--format=%T").split(), 60)
        try:
            yield
        finally:
            slurm("scancel", "--user=root")
            until(lambda: not slurm("squeue", "--noheader"))


def _free_ports():
    with socket.socket() as first, socket.socket() as second:
        for own in (first, second):
            own.bind(("127.0.0.1", 0))
        return first.getsockname()[1], second.getsockname()[1]
