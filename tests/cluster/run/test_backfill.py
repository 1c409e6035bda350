"""A backfill on real Ray and Spark. tests/quick/api/test_backfill.py has the many orders of events."""

import pytest

READ = "from paceline import app\napp.write(1, spark.read.text(sys.argv[1]))"
ADD = "spark.table('rows').selectExpr('upper(value)').write.mode('append').text(sys.argv[1])"


@pytest.mark.slow
def test_days_keep_their_own_memory_ports_and_a_late_day_is_appended_once(project):
    project.add("read", READ, i=["in/{day}.txt"], o=["mem:rows"], args=["{i1}"])
    project.add("add", ADD, i=["#read.o1"], o=[{"path": "out/all", "write": "append"}], args=["{o1}"])
    project.save(parameters={"day": None})
    command = ("backfill", "pipeline.json", "--over", "day=2026-01-30..2026-02-01")
    project.write("in/2026-01-30.txt", "a")
    project.write("in/2026-02-01.txt", "c")
    first = project.call(*command).expect(1)
    assert "2026-01-31 failed skipped" in " ".join(first.stdout.split())
    project.write("in/2026-01-31.txt", "b")
    days = project.call(*command, "--json").expect().result["days"]
    assert [day["status"] for day in days] == ["reused", "succeeded", "reused"]
    assert project.lines("out/all") == ["A", "B", "C"]
