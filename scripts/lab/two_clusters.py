"""The scenario behind `scripts/lab/lab clusters [STEP...]`: two Spark clusters that share no folder.

East is the host `worker` and west is `far`. Each has a folder on its own disk, and the head sees neither.
West's executors run on Ray, and east has a master.
"""

import json
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from check import RANKING, WORKER, expect, lab, on, on_head, put, run_steps, wait_for

EAST, WEST = "/home/lab/east", "/home/lab/west"
FAR = "far (10.77.0.12)"
HOSTS = ("head", "worker", "far")
CLUSTERS = {
    "east": {"label": "site=worker", "storage": EAST, "spark": {"master": "local[1]"}},
    "west": {"label": "site=far", "storage": WEST, "spark": {"master": None, "memory": "600m"}},
}
QUICK = {"conf": {"spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1"}}
FIVE = f"five/applications.json five/two-clusters.yaml five/lab.json --set east={EAST} --set west={WEST}"
FIVE += f" --set sales={EAST}/sales.csv --address auto"
COPY = "paceline run bulk/pipeline.json --address auto"
DIGEST = "cat $(ls | sort) | cksum"
SLOW_ON_FAR = """\
import socket, sys, time
from pathlib import Path
from pyspark import SparkContext

rows = SparkContext().textFile(sys.argv[1]).map(str.upper)
print("on", socket.gethostname(), "with", rows.count(), "rows", flush=True)
if socket.gethostname() == "far":
    Path.home().joinpath("under-way").touch()
    time.sleep(600)
rows.saveAsTextFile(sys.argv[2])
"""


def share(name: str, files: dict[str, Any]) -> None:
    """As `file_mounts` would."""
    for host in HOSTS:
        for file, content in files.items():
            put(host, f"{name}/{file}", content if isinstance(content, str) else json.dumps(content))


def steps_of(state: str) -> dict[str, Any]:
    result = json.loads(on_head(f"paceline show --json --state {state}/.paceline"))
    return {each["id"]: each for each in result["applications"]}


def up() -> None:
    edits = (
        r"s/^  worker_ips: \[/&10.77.0.12, /",
        r"s/--address=$RAY_HEAD_IP:6379/& --labels=site=$(hostname)/",
        r"s|^  # ~/my-pipeline: .*|  ~/five: examples/five|",
    )
    on("desk", "sed -i " + " ".join(f"-e '{each}'" for each in edits) + " cluster.yaml")
    expect(
        on("desk", "ray up cluster.yaml --yes"),
        rf"In the cluster: head .*{re.escape(FAR)}.*{re.escape(WORKER)}",
    )
    on("worker", f"mkdir {EAST}; cp five/data/sales.csv {EAST}")
    on("far", f"mkdir {WEST}")
    share("five", {"lab.json": {"overlay": True, "spark": QUICK, "clusters": CLUSTERS}})


def doctor() -> None:
    expect(on_head(f"paceline doctor {FIVE}"), "No fault found")
    on("far", "echo '# edited' >>five/apps/total.py")
    try:
        for command in ("doctor", "run"):
            expect(on_head(f"paceline {command} {FIVE}", 2), f"total.py is different on {re.escape(FAR)}")
    finally:
        on("far", "sed -i '$d' five/apps/total.py")


def same_outputs() -> None:
    expect(
        on_head(f"paceline run {FIVE}"),
        "Spark is up on east",
        "Spark is up on west",
        "SA1.o2-to-west: succeeded",
    )
    steps = steps_of("five")
    print("   ", {name: each["cluster"] for name, each in steps.items()})
    expect(on_head("paceline logs --state five/.paceline --app SA5"), r"\| *coffee\| *6500\|")
    on_two = on("worker", f"test ! -e {WEST}; cat {EAST}/ranking/part-*").split()
    on("far", f"test ! -e {EAST}; test -e {WEST}/web-totals/_SUCCESS")
    on("head", f"test ! -e {EAST}; test ! -e {WEST}")
    put("head", "five/one.json", json.dumps({"spark": {"master": "local[2]"}}))
    on_head("paceline run five/applications.json five/diamond.json five/one.json --state one")
    on_one = on("head", "cat five/out/diamond/ranking/part-*").split()
    assert on_two == on_one == RANKING, (on_two, on_one)
    print("    on two clusters and on one:", *on_two)
    expect(on_head(f"paceline run {FIVE}"), "SA5: reused")
    expect(on_head(f"paceline plan {FIVE} --force"), "SA1.o2-to-west +run on west")


def isolated() -> None:
    step = {"id": "SA3", "isolated": True, "spark": {"memory": "600m"}}
    share("five", {"isolated.json": {"overlay": True, "spark-applications": [step]}})
    expect(on_head(f"paceline run {FIVE} five/isolated.json"), "SA3: succeeded")
    assert on("worker", f"cat {EAST}/ranking/part-*").split() == RANKING


def make_bulk() -> None:
    """1 GB in 1,000 files on east, and a command on west that reads them all."""
    command = ["sh", "-c", f'cd "$0"; {DIGEST} >"$1"', "{i1}", "{o1}"]
    pipeline = {
        "clusters": CLUSTERS,
        "spark-applications": [{"id": "read", "command": command, "cluster": "west"}],
        "configuration": [{"id": "read", "i": [f"{EAST}/bulk"], "o": [f"{WEST}/digest"]}],
    }
    share("bulk", {"pipeline.json": pipeline})
    on(
        "worker",
        f"mkdir -p {EAST}/bulk; cd {EAST}/bulk; head -c 1000000000 /dev/urandom | split -b 1000000 -a 3 -d",
    )


def expect_copied(*said: str) -> None:
    expect(on_head("paceline logs --state bulk/.paceline --app read.i1-to-west"), *said)
    assert on("far", f"cat {WEST}/digest") == on("worker", f"cd {EAST}/bulk; {DIGEST}")


def transfer() -> None:
    make_bulk()
    put("far", "key", Path("/run/lab/key").read_text())
    ssh = "ssh -i key -o StrictHostKeyChecking=no -o LogLevel=ERROR"
    timed = (
        f"chmod 600 key; TIMEFORMAT=%R; time rsync -a -e '{ssh}' 10.77.0.11:{EAST}/bulk plain; rm -r plain"
    )
    before = float(on("far", timed))
    began, ended = map(
        float, re.findall(r"([\d.]+) s\] read.i1-to-west: (?:started|succeeded)", on_head(COPY))
    )
    after, taken = float(on("far", timed)), ended - began
    ratio = 2 * taken / (before + after)
    print(f"    {taken:.1f} s, and rsync {before:.1f} s before it and {after:.1f} s after: {ratio:.2f} times")
    expect_copied("Moved and checked 1,?000 files")


def changed_file() -> None:
    """After `transfer`, as is the next."""
    on("worker", f"head -c 1000000 /dev/urandom >{EAST}/bulk/x500")
    on_head(COPY)
    expect_copied("Moved and checked 1 file ")


def killed_transfer() -> None:
    copy = f"cd {WEST}/.paceline-outputs/.copies/*/*{EAST}/bulk; {DIGEST}"
    make_bulk()
    before = on("far", f"cat {WEST}/digest; {copy}")
    run = on_head(f"setsid {COPY} >/dev/null 2>&1 & echo $!").strip()
    wait_for("far", f"[ $(find {WEST} -path '*/.inbox-*' -type f | wc -l) -gt 50 ]")
    on("head", f"kill -9 {run} $(pgrep -P {run})")
    assert on("far", f"cat {WEST}/digest; {copy}") == before
    on_head("paceline resume --state bulk/.paceline")
    expect_copied("An earlier transfer had brought", "Moved and checked")
    on("worker", f"rm -r {EAST}/bulk")
    on("far", f"rm -r {WEST}/.paceline-outputs/.copies")


def nothing_left() -> None:
    for host in HOSTS:
        wait_for(host, "! pgrep -f '[j]ava |[p]aceline[.]actors|[N]odeActor' && ! ls -d /tmp/paceline-*-*st")
        assert not on(host, "find ~ -name '.staging-*' -o -name '.claim-*'")


def lost_cluster() -> None:
    step = {
        "id": "shout",
        "path": "shout.py",
        "cluster": ["west", "east"],
        "average": {"west": 5, "east": 500},
    }
    wiring = {"id": "shout", "i": [f"{EAST}/sales.csv"], "o": [f"{EAST}/shouted"]}
    pipeline = {"spark": QUICK, "clusters": CLUSTERS, "spark-applications": [step], "configuration": [wiring]}
    share("lost", {"pipeline.json": pipeline, "shout.py": SLOW_ON_FAR})
    with ThreadPoolExecutor() as pool:
        run = pool.submit(on_head, "paceline run lost/pipeline.json --address auto")
        wait_for("far", "test -e under-way")
        time.sleep(2)
        lab("off", "far")
        expect(run.result(), "shout: started .* on west", "west was lost", "shout: started .* on east")
    expect(on_head("cat lost/.paceline/runs/*/logs/shout*"), "on far with 13 rows", "on worker with 13 rows")
    assert on("worker", f"cat {EAST}/shouted/part-*") == on("worker", f"cat {EAST}/sales.csv").upper()
    expect(on_head("paceline run lost/pipeline.json --address auto"), "shout: reused")


if __name__ == "__main__":
    steps = (
        doctor,
        same_outputs,
        isolated,
        transfer,
        changed_file,
        killed_transfer,
        nothing_left,
        lost_cluster,
    )
    sys.exit(run_steps(up, steps, sys.argv[1:]))
