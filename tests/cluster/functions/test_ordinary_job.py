"""A web log's nightly job, with and without the JVM, on three days of which the second has a broken line."""

import pytest
from functions_kit import notes_in

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("graal")]
JOB = r'''
    import logging, re, sys
    from datetime import datetime
    from pyspark.sql import Row, SparkSession, functions as F, types as T

    log = logging.getLogger(__name__)
    LINE = re.compile(r'^(\S+) \[([^\]]+)\] "(\w+) (\S+)" (\d{3}) (\d+|-)$')
    spark = SparkSession.builder.appName("visits").getOrCreate()
    sections = spark.sparkContext.broadcast({"shop": "sales", "blog": "content"})

    def parse(line):
        host, at, verb, path, status, size = LINE.match(line).groups()
        day = datetime.strptime(at, "%d/%b/%Y:%H:%M:%S").date()
        return Row(host=host, day=day, path=path, status=int(status), size=0 if size == "-" else int(size))

    @F.udf(returnType=T.StringType())
    def section(path: str) -> str:
        """The first part of the path."""
        parts = [each for each in path.split("?")[0].split("/") if each]
        return sections.value.get(parts[0].lower(), "other") if parts else None

    kib = F.udf(lambda size: round(size / 1024, 1), T.DoubleType())
    visits = spark.sparkContext.textFile(sys.argv[1], 2).map(parse).cache()
    frame = visits.toDF().withColumn("section", section("path")).withColumn("kib", kib("size"))
    frame.where("section IS NOT NULL AND status < 400").write.json(sys.argv[2])
    visits.map(lambda v: (v.host, v.size / 3)).reduceByKey(max).saveAsTextFile(sys.argv[3])
'''


def write_log(project, day, last=""):
    paths = ["/", "/Shop/tea?q=1", "/blog/caf\u00e9", "/about"]
    lines = (
        f'10.0.0.{n % 9} [0{day}/Mar/2026:07:{n % 60:02}:00] "GET {paths[n % 4]}" '
        f"{200 + n % 3 * 102} {n * 37 or '-'}"
        for n in range(400)
    )
    project.write("access.log", "\n".join(lines) + last)


def test_three_days_give_the_same_as_in_cpython(project):
    project.write("visits.py", JOB)
    for mode in ("python", "jvm"):
        outputs = [f"{mode}/visits", f"{mode}/hosts"]
        project.add(mode, path="visits.py", i=["access.log"], o=outputs, functions=mode)
    for day in (1, 2, 3):
        write_log(project, day, "\ncut sho" if day == 2 else "")
        outcome = project.run().expect(1 if day == 2 else 0)
        for name in ("visits", "hosts"):
            assert project.lines(f"jvm/{name}") == project.lines(f"python/{name}") != []
        assert ("line 12, in parse" in outcome.log("jvm")) == (day == 2)
    notes = notes_in(outcome.log("jvm"))
    print(*notes, sep="\n")
    for name in ("parse", "section"):
        assert any(line.startswith(f"paceline: {name} ") and "ran in the JVM" in line for line in notes)
