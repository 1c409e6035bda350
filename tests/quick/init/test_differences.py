"""Whatever a line did, the file does it too, or says that it does not."""

import subprocess
from datetime import date, timedelta

import pytest

from paceline.dsl.invocation import fill
from paceline.dsl.pipeline import FromEnvironment


def init(project, script, **given):
    return project.init(script.replace("JOB", "spark-submit jobs/clean.py"), **given)


TODOS = [
    ("if [ -f x ]; then JOB; fi", "known only when the script runs"),
    ("if grep -q a f && grep -q b f; then JOB; fi", "known only when the script runs"),
    ('if [ -n "$1" ] && [ -f "$1" ]; then JOB; fi', "known only when the script runs"),
    ("grep -q x f && JOB", "known only when the script runs"),
    ("hdfs dfs -ls x | grep -q y\nif [ $? = 0 ]; then JOB; fi", "known only when the script runs"),
    ("if ! python check.py; then JOB; fi", "known only when the script runs"),
    ('case "$1" in a) JOB a;; b) JOB b;; esac', "--set 1=VALUE"),
    ("[ -f new ] || exit 0; JOB", "may end here with success"),
    ("f() { if [ -f new ]; then exit; fi; }; f; JOB", "may end here with success"),
    ("f() { [ -f done ] && return; JOB; }; f", "may return here"),
    ("for t in a b; do [ -f $t ] || continue; JOB; done", "skip the rest of the loop"),
    ("for f in data/*.csv; do JOB $f; done", "turns are known only"),
    ("while read t; do JOB $t; done < list", "turns are known only"),
    ("while true; do JOB; sleep 9; done", "turns are known only"),
    ("JOB data/*.csv", "gets the pattern"),
    ('JOB "$@"', "all the script's arguments"),
    ("JOB > counts.csv", "went to a file"),
    ("JOB < list", "standard input"),
    ("JOB | python load.py", "part of a pipe"),
    ("JOB > run.log 2>&1; if grep -q ERROR run.log; then exit 1; fi", "no longer written"),
    ('L=run_$$.log; JOB 2>&1 | tee $L; aws s3 cp "$L" s3://b/', "no longer written"),
    ("spark-submit --master local \\ \n --name a jobs/clean.py", "lost its backslash"),
    ("spark-submit --proxy-user etl jobs/clean.py", "--proxy-user"),
    ("spark-submit s3://b/job.py", "copy s3://b/job.py here"),
    ("spark-submit --files a.conf#b.conf jobs/clean.py", "remote or renamed"),
    ("spark-submit --properties-file none.conf jobs/clean.py", "none.conf cannot be read"),
    ("sudo -u etl JOB", "ran through sudo"),
    ("export HADOOP_CONF_DIR=/etc/hadoop; JOB", "spark.conf-dir"),
    ("source missing.sh; JOB", "missing.sh cannot be read"),
    ("cd $WORK; JOB", "folder is not known"),
    ("$LAUNCHER jobs/clean.py", "may be a job"),
    ("JOB\nJOB --day\xa0x", "no-break space"),
    ("umask 077; JOB", "how the shell itself works"),
    ('JOB\nJOB "unclosed', "syntax was not understood"),
    ("f() { f; }; JOB; f; exit 1", "the script fails here"),
    ("JOB $(date +%F) $(date -u +%F)", "several time zones"),
]
NOTES = [
    ("JOB || true", "went on if this failed"),
    ("JOB || { mail -s failed ops; exit 1; }", "ran only after a failure"),
    ("trap 'rm -f lock' EXIT; JOB", "trap is left out"),
    ("JOB; exit 0\nJOB", "line 2: the script ends before"),
    ('L=run_$$.log; [ -d data ] || { echo no >> "$L"; exit 1; }; JOB', "step's own log"),
    ("JOB & JOB", "did not wait"),
    ("if [ -f .env ]; then source .env; fi; JOB", "branch is left out"),
    ("source venv/bin/activate; JOB", "set-up of the environment"),
    ('if [ "$DRY_RUN" = 1 ]; then echo; else JOB; fi', "$DRY_RUN is fixed as empty"),
    ("spark-submit --master yarn jobs/clean.py", "was on HDFS"),
    ("JOB $(date -d 'last month' +%Y-%m)", "month's last day"),
]


@pytest.mark.parametrize(("script", "expected"), TODOS)
def test_what_cannot_be_carried_over_keeps_the_file_from_validating(project, script, expected):
    todos = [each.message for each in init(project, script).faults if each.place.startswith("todo")]
    assert expected in "\n".join(todos)


@pytest.mark.parametrize(("script", "expected"), NOTES)
def test_a_lesser_difference_is_noted(project, script, expected):
    made = init(project, script)
    assert made.faults == ()
    assert expected in "\n".join(made.notes)


@pytest.mark.parametrize(
    "script",
    [
        "T='a  b'; echo \"$T\" > result",
        "D=2026-01-31; cat > result <<END\n${D} `echo x` \\$D {today}\nEND",
        "day=$(date +%F); for n in 1 2; do echo ${day} ${N:-7} $n >> result; done",
        "names=(x 'y z'); show() { printf '%s|' \"$@\"; }; show \"${names[@]}\" ${1:-none} > result",
        "cd data; sort visits.csv | tr a-z A-Z > ../result",
        "[ -f none ] && rm none; rm none 2>/dev/null || true; cp data/*.csv result",
        "cat data/visits.csv > access.log; cp access.log result",
        "mkdir logs; echo 7 > logs/last_run.txt; cp logs/last_run.txt result",
        "test -f none\nif [ $? -ne 0 ]; then echo absent > result; fi",
        "try() { for n in 1 2; do if test -f $1; then return; fi; echo $n >> result; done; }; try result",
        "if [ -d data ]; then (sleep 0.1; echo late > result) & fi; wait",
        "export A=1; B=2 sh -c 'echo $A$B$C > result'",
    ],
)
def test_the_commands_between_jobs_do_what_they_did(project, script):
    assert init(project, script).faults == ()
    result, pipeline = project.folder / "result", project.load()
    assert not result.exists()
    for application in pipeline.applications:
        call = fill(pipeline, application, 1, [], [], {})
        subprocess.run(call.args, cwd=application.cwd, env=call.env, check=True)
    by_steps = result.read_text()
    result.unlink()
    project.jobs_under_bash()
    assert by_steps == result.read_text() != ""


def test_a_guard_that_returns_a_failure_fails_its_step(project):
    assert init(project, "f() { if [ ! -f $1 ]; then return 1; fi; JOB; }; f none").faults == ()
    guard = project.load().applications[0]
    ended = subprocess.run(guard.args, cwd=guard.cwd, capture_output=True)
    assert (ended.returncode, ended.stderr) == (1, b"")


def test_a_variable_that_nothing_sets_must_be_given(project):
    faults = init(project, "source ~/.bashrc; rm -rf $SCRATCH/*; JOB $(cat id)").faults
    assert [each.place for each in faults] == ["parameters.scratch", "parameters.value"]
    assert faults[1].message.endswith("In the script: $(cat id)")


def test_one_parameter_moves_every_day_that_date_gave(project):
    init(project, "DAY=$(date -d yesterday +%F); JOB $DAY $(date +%Y/%m) $(date -d '1 week ago' +%F)")
    assert project.jobs(day="2026-01-31")[0][2:] == ["2026-01-31", "2026/02", "2026-01-25"]
    assert project.load().parameters == {"day": str(date.today() - timedelta(days=1))}


def test_a_wrapper_script_is_followed(project):
    project.write(
        "bin/submit.sh", 'cd "$(dirname "$0")/.."\nspark-submit --name x "jobs/$1.py" "${@:2}" $A\n'
    )
    init(project, "export A=a; bash bin/submit.sh clean 1; A=b bash bin/submit.sh train")
    assert project.jobs() == project.jobs_under_bash()


@pytest.mark.parametrize(
    "script",
    [
        "P=SESAME1; JOB --password $P",
        "JOB --api-key=SESAME1",
        "JOB 'jdbc:mysql://h/db?user=u&password=SESAME1&ssl=1'",
        "URL=${URL:-postgresql://u:SESAME1@h/db}; JOB $URL",
        "TOKEN=${TOKEN:-SESAME1}; JOB $TOKEN",
        "DB_PASS=$(echo SESAME1 | rev); JOB $DB_PASS",
        "spark-submit --driver-java-options '-Da=1 -Ddb.password=SESAME1' jobs/clean.py",
        "spark-submit --properties-file site.conf jobs/clean.py",
        "export AWS_ACCESS_KEY_ID=SESAME1; JOB",
        "curl -u bob:SESAME1 -H 'Authorization: Bearer SESAME1234' https://example.com",
        "mysql -uroot -pSESAME1 < load.sql",
        "P=SESAME1; mysql -uroot -p$P < load.sql",
        "ID=$(curl 'https://example.com?token=SESAME1'); JOB $ID",
        "spark-sql -e \"CREATE TABLE t USING jdbc OPTIONS (password 'SESAME1')\"",
    ],
)
def test_a_secret_is_neither_written_nor_shown(project, script):
    project.write("site.conf", "spark.hadoop.fs.s3a.secret.key SESAME1\n")
    made = init(project, script)
    assert "SESAME" not in str(made) + "".join((project.folder / each).read_text() for each in made.files)
    from_env = () if made.faults else project.load().applications[0].env.values()
    assert made.faults or [*from_env] == [FromEnvironment("AWS_ACCESS_KEY_ID")]


def test_jobs_that_differ_in_what_a_session_fixes_get_their_own(project):
    script = """
    C="--conf spark.serializer=K --conf spark.sql.ansi.enabled=true"
    spark-submit $C --executor-memory 900m --packages a:b:1 jobs/clean.py
    spark-submit $C --executor-memory 2g --conf spark.ui.enabled=false jobs/features.py
    spark-submit $C --executor-memory 8g --conf spark.hadoop.fs.defaultFS=hdfs://n jobs/train.py
    """
    assert init(project, script).faults == ()
    pipeline = project.load()
    shared, (clean, features, train) = pipeline.settings.spark, pipeline.applications
    assert (shared.memory, shared.packages) == (2048, ("a:b:1",))
    assert shared.conf == {"spark.serializer": "K", "spark.ui.enabled": "false"}
    assert [each.isolated for each in (clean, features, train)] == [False, False, True]
    assert clean.conf == {"spark.sql.ansi.enabled": "true"}
    assert (train.spark.memory, train.conf["spark.hadoop.fs.defaultFS"]) == (8192, "hdfs://n")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("JOB --output out; JOB --input out", [("out", "update")]),
        ("JOB --output console --output-format a/b", []),
        ("JOB --output ./; JOB --output jobs/; JOB --output ../", []),
        ("JOB --input data/visits.csv --output data/", []),
        ("JOB --output w/a; JOB --output w/a/b; JOB --output w/", [("w/a", "update")]),
        ("cd data; spark-submit ../jobs/clean.py --out w/a", [("data/w/a", "update")]),
        ("spark-submit jobs/add.py --output w/a", [("w/a", "append")]),
    ],
)
def test_a_guessed_output_is_one_that_is_never_cleared(project, script, expected):
    project.write("jobs/add.py", "rows.write.mode('append').parquet(path)")
    assert init(project, script).faults == ()
    outputs = [port for each in project.load().applications for port in each.outputs]
    assert [(each.location.removeprefix(f"{project.folder}/"), each.write) for each in outputs] == expected
