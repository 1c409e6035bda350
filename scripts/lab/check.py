"""The scenario behind `scripts/lab/lab check [STEP...]`. It types what docs/guide/clusters.md says."""

import json
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[2]
LAB = str(CHECKOUT / "scripts/lab/lab")
WORKER = "worker (10.77.0.11)"
SUBMIT = "ray submit cluster.yaml run.py"
RANKING = ["product,cents", "coffee,6500", "tea,4250", "cocoa,3900", "honey,3600"]
LIMIT = 300
TAIL = 6000

HEAD_ONLY_SCRIPT = """\
import socket, sys, time
from pyspark import SparkContext, SparkFiles

def look(_):
    import library, sibling
    time.sleep(0.5)
    with open(SparkFiles.get("word.txt")) as added:
        return f"{socket.gethostname()} {sibling.WORD} {library.WORD} {added.read()}"

SparkContext().parallelize(range(12), 12).map(look).saveAsTextFile(sys.argv[1])
"""


def lab(*arguments: str) -> None:
    subprocess.run([LAB, *arguments], check=True, timeout=LIMIT)


def on(host: str, line: str, status: int | None = 0) -> str:
    done = subprocess.run(
        [LAB, "on", host, f"set -e; {line}"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=LIMIT,
    )
    output = re.sub(r"\x1b\[[0-9;]*m", "", done.stdout)
    assert status in (None, done.returncode), (
        f"on {host}, exit {done.returncode} from: {line}\n{output[-TAIL:]}"
    )
    return output


def on_head(line: str, status: int | None = 0) -> str:
    return on("head", f"PATH=~/paceline-cluster/venv/bin:$PATH; {line}", status)


def expect(output: str, *patterns: str) -> None:
    """Prints the lines that prove the point."""
    for pattern in patterns:
        found = re.search(f"^.*{pattern}.*$", output, re.MULTILINE)
        assert found, f"no {pattern!r} in:\n{output[-TAIL:]}"
        print(f"    {found[0].strip()}")


def page() -> dict[str, str]:
    """The shell lines under each heading that has some."""
    sections = re.split(r"^##+ (.*)\n", (CHECKOUT / "docs/guide/clusters.md").read_text(), flags=re.MULTILINE)
    blocks = (re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL) for text in sections[2::2])
    return {heading: "".join(found) for heading, found in zip(sections[1::2], blocks, strict=True) if found}


UNFOLLOWED = set(page())


def follow(heading: str) -> str:
    UNFOLLOWED.discard(heading)
    # To a file, since a line may leave a tunnel open behind it.
    return on("desk", f"log=$(mktemp); trap 'cat $log' EXIT; (\n{page()[heading]}) >$log 2>&1")


def put(host: str, path: str, text: str) -> None:
    on(host, f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} >{path}")


def last_run(state: str) -> Any:
    result = json.loads(on_head(f"paceline show --json --state {state}"))
    levels = [(each["id"], each["level"], each["attempts"]) for each in result["applications"]]
    print(f"    {result['status']} in {result['elapsed']:.0f} s of {result['deadline']}; {levels}")
    return result


def expect_ranking(name: str) -> None:
    ranking = on("worker", f"cat /shared/five/out/{name}/ranking/part-*").split()
    assert ranking == RANKING, ranking


def wait_for(host: str, condition: str) -> None:
    on(host, f"timeout {LIMIT - 60} bash -c {shlex.quote(f'until {condition}; do sleep 0.5; done')}")


def up() -> None:
    output = follow("Bring it up")
    expect(output, rf"In the cluster: head .*, {re.escape(WORKER)}")
    assert "will not" not in output, "Ray takes the start commands for broken"
    follow("Run your own pipeline")


def example() -> None:
    expect(
        follow("Run the example"), "host head ran", "host worker ran", r"pi is about 3\.14", "Exit status 0"
    )
    assert last_run(".paceline")["met"]


def refusals() -> None:
    five = "five/applications.json five/diamond.json"
    expect(on("desk", f"{SUBMIT} -- {five}", 1), "uploads only run.py", "file_mounts", "Exit status 2")
    on("desk", "ray rsync-up cluster.yaml examples/five/ five/")
    expect(
        on("desk", f"{SUBMIT} -- {five}", 1),
        f"/home/lab/five/out/diamond, .* is not shared with {re.escape(WORKER)}",
        f"/home/lab/five/data/sales.csv is missing on {re.escape(WORKER)}",
        "Exit status 2",
    )
    assert not any(each["attempts"] for each in last_run("five/.paceline")["applications"])
    stranger = on_head("RAY_AUTH_TOKEN=wrong paceline doctor --address auto", 2)
    expect(stranger, "(?:token|uthentic)")


def doctor() -> None:
    expect(follow("Check a cluster"), "head +17", "worker +17", "No fault found")
    record = "paceline-cluster/venv/lib/*/site-packages/paceline-*.dist-info/METADATA"
    on("worker", f"cp {record} METADATA; sed -i 's/^Version: .*/Version: 0.0.1/' {record}")
    try:
        faulty = on_head("paceline doctor --address auto", 2)
    finally:
        on("worker", f"mv METADATA {record}")
    expect(faulty, rf"Paceline is 0\.0\.1 on {re.escape(WORKER)}.*ray up", "1 fault")


def own_pipeline() -> None:
    on("head", "rm -rf /shared/five/out")
    expect(follow("With ray submit"), "Exit status 0")
    assert last_run("/shared/five/.paceline")["met"]
    expect_ranking("diamond")


def address() -> None:
    follow("From a shell on the head")
    assert last_run("/shared/five/.paceline")["status"] == "succeeded"
    expect_ranking("diamond")


def two_at_once() -> None:
    """One is a Ray job and the other a Python driver."""
    executors = "[ $(pgrep -fc '[r]aydp-executor|[j]ava.*DefaultWorker') -ge 2 ]"
    on("head", "rm -rf /shared/five/out")
    with ThreadPoolExecutor() as pool:
        job, driver = (pool.submit(follow, each) for each in ("As a Ray job", "From Python on the head"))
        wait_for("worker", executors)
        print("    the worker holds two executors at once")
        expect(job.result(), "Job .* succeeded")
        expect(driver.result(), "nightly: succeeded True")
    expect_ranking("chain")
    expect_ranking("diamond")


def head_only() -> None:
    """Only the output is shared: code, added files and state have to travel or stay."""
    application = {"id": "look", "path": "apps/look.py", "py-files": ["lib"], "files": ["word.txt"]}
    pipeline = {"spark-applications": [application], "configuration": [{"id": "look", "o": ["/shared/seen"]}]}
    files = {
        "pipeline.json": json.dumps(pipeline),
        "apps/look.py": HEAD_ONLY_SCRIPT,
        "apps/sibling.py": "WORD = 'sibling'",
        "lib/library.py": "WORD = 'library'",
        "word.txt": "added",
    }
    for name, text in files.items():
        put("head", f"private/{name}", text)
    on_head("RAY_ADDRESS=auto paceline run private/pipeline.json")
    seen = on("worker", "test ! -e private; cat /shared/seen/part-*")
    expect(seen, "head sibling library added", "worker sibling library added")
    assert len(seen.splitlines()) == 12


def lost_host() -> None:
    with ThreadPoolExecutor() as pool:
        run = pool.submit(on, "desk", SUBMIT)
        wait_for("worker", "pgrep -f '[p]aceline.actors.spark.executor.daemon'")
        time.sleep(4)
        lab("off", "worker")
        try:
            expect(run.result(), "host head ran", r"pi is about 3\.14", "Exit status 0")
            assert last_run(".paceline")["met"]
            expect(on_head("grep -rh 'Lost executor' .paceline/runs"), "has left the Ray cluster")
            expect(on_head("paceline doctor --address auto", 2), "10.77.0.11 is in cluster.yaml but not")
        finally:
            lab("boot", "worker")
    wait_for("worker", "pgrep -x raylet")
    print("    the worker is back")


def up_again() -> None:
    output = on("desk", "ray up cluster.yaml --yes")
    assert "Installing Paceline" not in output, output
    expect(output, rf"In the cluster: head .*, {re.escape(WORKER)}")
    assert on("worker", "grep -c Paceline .bashrc").strip() == "1"


def no_java() -> None:
    """A worker's set-up runs out of sight, so `ray up` has to bring its complaint back."""
    put("worker", "broken/bin/java", "exit 1")
    on("worker", "chmod +x broken/bin/java; cp .bashrc bashrc; echo 'export JAVA_HOME=~/broken' >>.bashrc")
    try:
        output = on("desk", "echo >>README.md; ray up cluster.yaml --yes")
    finally:
        on("worker", "mv bashrc .bashrc")
    expect(output, "WARNING: The worker 10.77.0.11", "WARNING: .* on worker: it has no Java")
    expect(on("desk", "ray up cluster.yaml --yes"), rf"In the cluster: head .*, {re.escape(WORKER)}")


def hang_up() -> None:
    submit = on("desk", f"setsid {SUBMIT} >/dev/null 2>&1 & echo $!").strip()
    wait_for("worker", "pgrep -x java")
    on("desk", f"kill -- -{submit}")
    for host in ("head", "worker"):
        wait_for(host, "! pgrep -f '[j]ava |[r]un.py'")
    assert last_run(".paceline")["status"] == "cancelled"


def nothing_left() -> None:
    for host in ("head", "worker"):
        wait_for(host, "! pgrep -f '[j]ava |[p]aceline[.]actors'")


def down() -> None:
    follow("Take it down")
    for host in ("head", "worker"):
        wait_for(host, "! pgrep -x raylet")


STEPS = (
    example,
    refusals,
    doctor,
    own_pipeline,
    address,
    two_at_once,
    head_only,
    lost_host,
    hang_up,
    up_again,
    no_java,
    nothing_left,
    down,
)


def run_steps(first: Callable[[], None], steps: Sequence[Callable[[], None]], names: list[str]) -> int:
    """`first`, and if that passes, the steps that are named, or all."""
    known = {step.__name__.replace("_", "-"): step for step in steps}
    if unknown := set(names) - set(known):
        sys.exit(f"There is no step {', '.join(sorted(unknown))}. The steps: {', '.join(known)}.")
    passed = failed = 0
    for step in (first, *(known[name] for name in names or known)):
        print(f"{step.__name__}:", flush=True)
        began = time.monotonic()
        try:
            step()
        except (AssertionError, subprocess.SubprocessError) as error:
            failed += 1
            print(f"  FAILED after {time.monotonic() - began:.0f} s: {error}", flush=True)
            if step is first:
                break
        else:
            passed += 1
            print(f"  passed in {time.monotonic() - began:.0f} s", flush=True)
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0)


def main(names: list[str]) -> int:
    status = run_steps(up, STEPS, names)
    if not names and UNFOLLOWED:
        print(f"Not followed in docs/guide/clusters.md: {', '.join(sorted(UNFOLLOWED))}")
        return 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
