"""The cause of a failure comes first, whatever it was wrapped in."""

import json

import pytest
from report_kit import chain, pipeline_file, play

from paceline.cli.main import main
from paceline.failures import cause_first, cause_of, led_by_cause

OWN = ['  File "/project/job.py", line 9, in <module>', "    rows.collect()"]
DRIVER = "\n".join(
    [
        "Traceback (most recent call last):",
        *OWN,
        '  File "/venv/lib/python3.11/site-packages/py4j/protocol.py", line 326, in get_return_value',
        "    raise Py4JJavaError(",
    ]
)
IN_A_TASK = ['  File "/project/job.py", line 4, in ratio', "    return 1 / row"]
WORKER = "\n".join(
    [
        "Traceback (most recent call last):",
        '  File "/spark/python/lib/pyspark.zip/pyspark/worker.py", line 1247, in main',
        "    process()",
        *IN_A_TASK,
        "           ~~^~~~~",
        "ZeroDivisionError: division by zero\n",
    ]
)
JVM = "\tat org.apache.spark.Some.where(Some.scala:1)\n" * 70
CALL = "py4j.protocol.Py4JJavaError: An error occurred while calling o31.collect."
ABORTED = (
    ": org.apache.spark.SparkException: Job aborted due to stage failure: Task 0 failed 4 times, "
    "most recent failure: Lost task 0.3 in stage 0.0 (TID 6) (10.0.0.2 executor 0): "
)
FROM_PYTHON = f"org.apache.spark.api.python.PythonException: {WORKER}\n{JVM}"
CAPTURED = "pyspark.errors.exceptions.captured."
NO_COLUMN = "AnalysisException: [UNRESOLVED_COLUMN] `nmae` cannot be resolved.;"
DIVISION = ["ZeroDivisionError: division by zero", *OWN, *IN_A_TASK]


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (f"{CALL}\n{DRIVER}\n{CALL}\n{ABORTED}{FROM_PYTHON}Caused by: {FROM_PYTHON}", DIVISION),
        (f"{DRIVER}\n{CAPTURED}PythonException: \n  An exception was thrown.\n{WORKER}", DIVISION),
        (f"{DRIVER}\n{CAPTURED}{NO_COLUMN}\n'Project ['nmae]\n+- Range (0, 3)", [NO_COLUMN, *OWN]),
        (
            f"{DRIVER}\n{CAPTURED}ParseException: \n[PARSE_SYNTAX_ERROR] Near 'SELEC'.\n\n== SQL ==",
            ["ParseException: [PARSE_SYNTAX_ERROR] Near 'SELEC'.", *OWN],
        ),
        (
            f"{DRIVER}\n{CALL}\n{ABORTED}java.lang.OutOfMemoryError: Java heap space\n{JVM}",
            ["java.lang.OutOfMemoryError: Java heap space", *OWN],
        ),
        (
            f"{DRIVER}\n{CALL}\n: a.Failed: no\n{JVM}Caused by: java.io.IOException: No space left\n{JVM}",
            ["java.io.IOException: No space left", *OWN],
        ),
        (
            f"{DRIVER}\n{CALL}\n: a.Failed: no\n{JVM}\nDuring handling of it:\n\n{DRIVER}\nValueError: mine",
            ["ValueError: mine", *OWN],
        ),
        (
            f'spark-submit exited with status 1.\nException in thread "main" a.Bad: no input\n{JVM}',
            ["spark-submit exited with status 1. a.Bad: no input"],
        ),
        (
            "The command exited with status 3.\n" + "\n".join("abcdefghijklmnopqrst"),
            ["The command exited with status 3.", "[...]", *"ghijklmnopqrst"],
        ),
        ("It did not write\nits output.", ["It did not write", "its output."]),
        ("", []),
    ],
    ids=["rdd", "udf", "analysis", "parse", "jvm", "root", "own", "jar", "command", "plain", "empty"],
)
def test_the_cause_comes_first(error, shown):
    assert cause_first(error) == shown
    whole = led_by_cause(error)
    assert whole.splitlines()[:1] == shown[:1]
    assert error.partition("\n")[2].strip() in whole
    assert cause_first(whole) == shown


def test_a_traceback_in_the_log_is_not_why_a_program_was_killed():
    assert cause_of(f"The script was killed by SIGKILL.\n{WORKER}") == "The script was killed by SIGKILL."


def test_a_huge_message_is_cut():
    assert len("\n".join(cause_first(f"{DRIVER}\nValueError: " + ("x" * 5000 + "\n") * 500))) < 10_000


def test_the_terminal_the_json_and_the_report_begin_with_the_cause(tmp_path, capsys):
    buried = f"wrapped\n\n{DRIVER}\n{CALL}\n{ABORTED}{FROM_PYTHON}"
    play(pipeline_file(tmp_path, chain("a")), fails={"a": buried}, says=buried)

    def call(*arguments):
        with pytest.raises(SystemExit):
            main([*arguments, "--state", str(tmp_path / ".paceline")])
        return capsys.readouterr().out

    terminal = call("show")
    assert f"a failed: {DIVISION[0]}\n" in terminal and IN_A_TASK[0] in terminal
    assert "Some.scala" not in terminal.partition("a failed: ")[2]
    error = json.loads(call("show", "--json"))["applications"][0]["error"]
    assert error.startswith(f"{DIVISION[0]}\n") and "Some.scala" in error
    call("report", "--output", str(tmp_path / "page.html"))
    page = (tmp_path / "page.html").read_text()
    assert f"<samp>{DIVISION[0]}</samp>" in page and f'<pre class="error">{DIVISION[0]}\n' in page
