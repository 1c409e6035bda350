import subprocess
import sys

import pytest

TWO_NODES = """
from pathlib import Path
import ray
from ray.cluster_utils import Cluster
from paceline.actors.spark.driver.authentication import Authentication

cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
ray.init(cluster.address)
access = Authentication()
file = Path(access.public_settings(None)["spark.paceline.credentials"])
written = file.read_bytes()
file.unlink()  # both nodes are on this host
cluster.add_node(num_cpus=0)
ray.get(access.reach_new_nodes(), timeout=60)
assert file.read_bytes() == written and file.stat().st_mode & 0o077 == 0
assert access.reach_new_nodes() == []
ray.shutdown()
cluster.shutdown()
"""


@pytest.mark.slow
def test_a_node_that_joins_later_is_given_the_secret():
    subprocess.run([sys.executable, "-c", TWO_NODES], check=True, timeout=120)
