"""The file that `init` makes of a script runs for two nights, and leaves what the script would."""

import json

import pytest
import yaml

SCRIPT = """\
#!/bin/bash
set -e
DAY=${1:-$(date -d yesterday +%F)}
rm -rf work
mkdir work
spark-submit count.py --day $DAY --output work/counts
spark-submit keep.py --input work/counts --output kept/history
spark-submit peek.py work/counts archive/all  # Its last argument looks like an output, and is not one.
spark-sql --hivevar night=$DAY -e "INSERT OVERWRITE DIRECTORY 'top' USING csv SELECT '\\${night}' a, '$DAY'"
cat work/counts/part-* | sort >> "all nights.txt"
"""
HEAD = "import sys\nfrom pyspark.sql import SparkSession\nspark = SparkSession.builder.getOrCreate()\n"
JOBS = {
    "count.py": "spark.range(1, numPartitions=1).selectExpr(f\"'{sys.argv[2]}'\").write.text(sys.argv[4])",
    "keep.py": "spark.read.text(sys.argv[2]).write.mode('append').text(sys.argv[4])",
    "peek.py": "assert open(sys.argv[2] + '/part-0').read() == 'years of data'",
}


@pytest.mark.slow
def test_two_nights(project):
    for name, code in JOBS.items():
        project.write(name, HEAD + code)
    project.write("archive/all/part-0", "years of data")
    project.write("kept/history/part-old", "2025-12-31\n")
    project.write("night.sh", SCRIPT)
    assert project.call("init", "night.sh", "--json").expect().result["status"] == "valid"
    document = yaml.safe_load((project / "night.yaml").read_text())
    guessed = [port["path"] for entry in document["configuration"] for port in entry.get("o", ())]
    assert guessed == ["work/counts", "kept/history", "archive/all"]
    project.write("pipeline.json", json.dumps(document | {"spark": project.spark}))

    nights = ["2026-01-01", "2026-01-02"]
    for night in nights:
        project.call("run", "pipeline.json", "--set", f"day={night}", "--overwrite").expect()
    assert project.lines("work/counts") == nights[1:]
    assert project.lines("kept/history") == ["2025-12-31", *nights]
    assert project.lines("archive/all") == ["years of data"]
    assert project.lines("top") == ["2026-01-02,2026-01-02"]
    assert project.lines("all nights.txt") == nights
