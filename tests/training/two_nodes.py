"""Runs dqn-sweep on a two-node Ray cluster, and kills the first worker that starts a trial."""

import contextlib
import os
import subprocess
import sys
import time

import psutil

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
from ray.cluster_utils import Cluster


def busy_worker():
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "ray::run_trial" in " ".join(process.cmdline()):
                return process
    return None


node = {"num_cpus": 1, "object_store_memory": 200 * 2**20}
cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
try:
    cluster.add_node(**node)
    with subprocess.Popen(["dqn-sweep", sys.argv[1], "--address", cluster.address]) as sweep:
        while sweep.poll() is None and not (worker := busy_worker()):
            time.sleep(0.1)
        if sweep.poll() is None:
            worker.kill()
            print("killed a worker", flush=True)
finally:
    cluster.shutdown()
sys.exit(sweep.returncode)
