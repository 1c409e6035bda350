"""What `paceline.app` gives a script: memory ports, early outputs, rounds and metrics."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from cluster_kit import EXAMPLES, runtime_processes
from fault_kit import victims
from jar_kit import build_jar

APP = "from paceline import app\n"
SHUFFLED = """
def shuffled_bytes(action):
    "By Spark's own metrics."
    import json, urllib.request
    def stages():
        sc._jsc.sc().listenerBus().waitUntilEmpty()
        url = f"{sc.uiWebUrl}/api/v1/applications/{sc.applicationId}/stages"
        return {each["stageId"]: each["shuffleWriteBytes"] for each in json.load(urllib.request.urlopen(url))}
    before = stages()
    result = action()
    return result, sum(size for stage, size in stages().items() if stage not in before)
"""
STORAGE_IS_EMPTY = """
assert sc._jsc.getPersistentRDDs().size() == 0
assert len(sc._jsc.sc().getRDDStorageInfo()) == 0
"""


def copy_example(project, name):
    ignore = shutil.ignore_patterns("out", ".paceline")
    shutil.copytree(EXAMPLES / name, project.folder, dirs_exist_ok=True, ignore=ignore)
    project.write("spark.json", json.dumps({"spark": project.spark}))
    return "pipeline.json", "spark.json", "--json"


def test_ports_keep_partitioning_and_lineage_and_are_freed(project):
    project.write("a/utils.py", "def weigh(n): return n * 2")
    project.write("b/utils.py", "def weigh(n): return n + 1")
    produce = """
from pyspark.sql.functions import udf
offset, seen = sc.broadcast(1), sc.accumulator(0)
def weigh(n):
    import utils
    seen.add(1)
    return utils.weigh(n) + offset.value
app.write(1, spark.range(100).withColumn("left", udf(weigh, "long")("id")).repartition(2, "id"))
app.write(2, spark.range(100).repartition(2, "id").selectExpr("id", "id as right"))
pairs = sc.range(100).map(lambda n: (n, n)).partitionBy(2)
app.write(3, pairs.mapValues(weigh))
app.write(4, pairs)
assert seen.value == 200
offset.destroy()
"""
    consume = """
from pyspark.sql.functions import udf
spark.conf.set("spark.sql.autoBroadcastJoinThreshold", "-1")
frames = app.read(1).join(app.read(2), "id").selectExpr("left + right")
rdds = app.read(3).join(app.read(4).mapValues(int)).values().map(sum)
expected = [3 * n + 1 for n in range(100)]
for join in (lambda: sorted(row[0] for row in frames.collect())), (lambda: sorted(rdds.collect())):
    assert (found := shuffled_bytes(join)) == (expected, 0), found
assert shuffled_bytes(lambda: app.read(2).repartition(3).collect())[1] > 0
signal("joined"); await_signal("executor-killed")
def weigh(n):
    import utils
    return utils.weigh(n)
assert sorted(row[0] for row in app.read(1).select(udf(weigh, "long")("left")).collect())[-1] == 200
assert sorted(rdds.collect()) == expected
assert spark.table("two").count() == 100
"""
    ports = [
        "mem:one",
        {"path": "mem:two", "storage": "disk", "checkpoint": True},
        {"path": "mem:three", "storage": "serialised"},
        "mem:four",
    ]
    project.add("produce", APP + produce, path="a/main.py", o=ports)
    project.add(
        "consume", APP + SHUFFLED + consume, path="b/main.py", i=[f"#produce.o{n}" for n in range(1, 5)]
    )
    project.add("witness", "time.sleep(0.5)" + STORAGE_IS_EMPTY, after=["consume"])
    running = project.start()
    running.await_signal("joined")
    (executor,) = victims("executor", runtime_processes())
    executor.kill()
    project.write("executor-killed", "")
    assert running.finish().expect()["produce"]["attempts"] == 1


@pytest.mark.slow
def test_a_resume_runs_again_only_the_producers_that_are_needed(project):
    count = "open(HERE / 'ran', 'a').write(Path(__file__).stem + '\\n')\n"
    project.add("needed", APP + count + "app.write(1, spark.range(3))", o=["mem:a"])
    project.add("sibling", APP + count + "app.write(1, app.read(1))", i=["#needed.o1"], o=["out/sibling"])
    project.add("spare", APP + count + "app.write(1, sc.range(2))", o=["mem:b"])
    project.add("done", APP + count + "app.write(1, app.read(1))", i=["#spare.o1"], o=["out/done"])
    last = "assert (HERE / 'fixed').exists() and app.read(1).count() == 3 and app.read(2).sum() == 1"
    project.add("last", APP + last, i=["#needed.o1", "#done.o1"], after=["sibling"])
    project.run().expect(1)
    (project / "ran").unlink()
    project.write("fixed", "")
    outcome = project.call("resume", "--json").expect()
    assert project.lines("ran") == ["needed"]
    assert (outcome["needed"]["status"], outcome["sibling"]["status"]) == ("succeeded", "reused")


def test_the_chain_across_languages_writes_no_file_between_its_steps(project):
    command = copy_example(project, "languages")
    subprocess.run([project / "build"], check=True, env={**os.environ, "PYTHON": sys.executable})
    before = set(project.folder.rglob("*"))
    outcome = project.call("run", *command).expect()
    cents = [sum((n % 5) * (90 if n % 5 >= 3 else 100) for n in range(shop, 1000, 3)) for shop in range(3)]
    assert project.lines("out/totals.txt") == [f"shop {n}: {cents[n] / 100:.2f}" for n in range(3)]
    assert outcome.log("price") == "priced\n" and not outcome.result["warnings"]
    made = {str(path.relative_to(project.folder)) for path in set(project.folder.rglob("*")) - before}
    assert {name for name in made if ".paceline" not in name and "stderr" not in name} == {"out/totals.txt"}


def test_an_early_consumer_overlaps_and_is_run_again_if_its_producer_fails(project):
    produce = """
attempt = 2 if (HERE / "tried").exists() else 1
signal("tried")
app.write(1, spark.range(attempt, attempt + 1)); app.publish(1)
app.write(2, spark.range(attempt, attempt + 1)); app.publish(2)
await_signal(f"consumed-{attempt}")
time.sleep(1)
assert not (HERE / "out/sum").exists()
sys.exit(2 - attempt)
"""
    consume = """
(first,), (second,) = app.read(1).first(), app.read(2).first()
Path(sys.argv[3]).write_text(str(first + second))
signal(f"consumed-{first}")
"""
    project.add("produce", APP + produce, o=["mem:early", "out/early"], retries=1)
    project.add("consume", APP + consume, i=["#produce.o1", "#produce.o2"], o=["out/sum"])
    outcome = project.run().expect()
    assert outcome["consume"]["end"] < outcome["produce"]["end"]
    assert (outcome["consume"]["attempts"], project.lines("out/sum")) == (2, ["4"])
    assert set(project.run().expect().statuses.values()) == {"reused"}


@pytest.mark.slow
def test_pagerank_keeps_to_its_rounds_and_reports_its_metric(project):
    command = copy_example(project, "pagerank")
    script = project / "apps/rank.py"
    script.write_text(script.read_text().replace("ceiling=30", "ceiling=3"))
    outcome = project.call("run", *command, "--deadline", "5m").expect()
    links = [line.split() for line in project.lines("data/links.txt")]
    ranks = {page: 1.0 for page, _ in links}
    for _ in range(3):
        shares = {page: ranks[page] / sum(source == page for source, _ in links) for page in ranks}
        ranks = {page: 0.15 + 0.85 * sum(shares[a] for a, b in links if b == page) for page in ranks}
    best = sorted(ranks, key=ranks.get)[-5:]
    assert project.lines("out/top") == sorted(f"{page} {ranks[page]:.3f}" for page in best)
    assert outcome["rank"]["metrics"]["change"] > 0


def test_rounds_stop_when_the_allowance_is_spent(project):
    code = """
assert app.quality == "rich" and 0 < app.time_left() < 20
for r in app.rounds():
    time.sleep(0.1)
app.report(rounds=r + 1, left=app.time_left())
"""
    project.add("app", APP + code, spark=False, levels=["rich"])
    metrics = project.run("--deadline", "20s").expect()["app"]["metrics"]
    assert metrics["rounds"] > 1 and metrics["left"] < 1


def test_what_is_not_written_or_exits_badly_is_no_success(project):
    swallow = """public class Swallow { public static void main(String[] args) {
        try { System.exit(3); } catch (Throwable ignored) {}
    } }"""
    project.add("jar", path=build_jar(project, "Swallow.java", swallow, "Swallow"), isolated=False)
    project.write("idle.sql", "CREATE TEMP VIEW unrelated AS SELECT 1")
    project.add("sql", path="idle.sql", o=[{"path": "out/idle", "write": "in-place"}])
    leave = "with spark:\n    spark.range(1).createTempView('left')\n    sys.exit(0)"
    project.add("view", leave, o=["mem:left"])
    project.add("reader", "assert spark.table(sys.argv[1]).count() == 1", i=["#view.o1"])
    outcome = project.run().expect(1)
    assert "status 3" in outcome["jar"]["error"]
    assert "nothing is written to output 1" in outcome["sql"]["error"]
    assert outcome["reader"]["status"] == "succeeded"
