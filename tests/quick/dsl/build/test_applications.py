import json
import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pipeline_files import faults_of, one, only_application, only_fault, wired

from paceline import PipelineError, load
from paceline.dsl.pipeline import AddedFile, DirectInput, Output, SparkSettings
from paceline.dsl.schema import file_keys


def test_defaults_of_a_plain_application(project):
    application = only_application(one())
    assert application.args == ("{i1}", "{o1}")
    assert (application.cwd, application.value, application.retries) == (str(project), (1.0,), 0)
    assert application.interruptible and application.reuse


def test_defaults_with_levels():
    application = only_application(one(levels=[1, 2, 3, 4]))
    assert application.args == ("{i1}", "{o1}", "{quality}")
    assert application.value == (0.5, math.sqrt(0.5), math.sqrt(0.75), 1.0)


@pytest.mark.parametrize(
    ("entry", "interruptible", "reuse"),
    [
        ({"o": []}, False, False),
        ({"i": ["table:t"]}, True, False),
        ({"o": ["table:t"]}, False, True),
        ({"o": ["x", {"path": "y", "write": "append"}]}, False, True),
    ],
)
def test_ports_decide_the_defaults(entry, interruptible, reuse):
    application = only_application(one(entry))
    assert (application.interruptible, application.reuse) == (interruptible, reuse)


def test_kinds_of_port(project):
    uri = f"file://{project}"
    inputs = ["*.{csv,tsv}", f"{uri}/in.csv", "s3a://b//k", "table:db.t", {"path": "gone", "check": False}]
    outputs = [
        f"{uri}/o",
        {"path": "gs://n/o", "write": "append"},
        {"path": "far", "check": False},
        "table:u",
    ]
    application = only_application(one({"i": inputs, "o": outputs}))
    assert application.inputs == (
        DirectInput(f"{project}/*.{{csv,tsv}}"),
        DirectInput(f"{uri}/in.csv"),
        DirectInput("s3a://b//k"),
        DirectInput("db.t", "table"),
        DirectInput(f"{project}/gone", check=False),
    )
    assert application.outputs == (
        Output(f"{uri}/o"),
        Output("gs://n/o", write="append", check=False),
        Output(f"{project}/far", write="in-place", check=False),
        Output("u", "table", "in-place"),
    )


def test_s3_is_checked_and_staged_and_other_storage_is_not():
    inputs = ["s3://b/in/*", {"path": "s3a://b/far", "check": False}, "s3n://b/old", "gs://n/in"]
    application = only_application(
        one({"i": inputs, "o": ["s3a://b/o/", {"path": "s3://c", "check": False}]})
    )
    assert [port.check for port in application.inputs] == [True, False, False, False]
    assert application.outputs == (Output("s3a://b/o/"), Output("s3://c", write="in-place", check=False))


def test_hdfs_is_checked_and_staged_but_an_in_place_output_is_cleared_only_if_the_file_says_so():
    in_place = {"path": "hdfs://n/old", "write": "in-place"}
    outputs = ["hdfs:///o", in_place, in_place | {"path": "hdfs://m/old", "check": True}]
    waited = {"path": "table:t", "wait": True, "marker": "hdfs://n/t/_SUCCESS"}
    application = only_application(one({"i": ["hdfs://n/in/*", waited], "o": outputs}))
    assert application.inputs[0] == DirectInput("hdfs://n/in/*")
    assert application.outputs == (
        Output("hdfs:///o"),
        Output("hdfs://n/old", write="in-place", check=False),
        Output("hdfs://m/old", write="in-place"),
    )


def test_times_are_taken_as_given():
    application = only_application(one(levels=[1, 2, 3], worst=[9, 0, "1m"]))
    assert (application.average, application.worst) == (None, (9, 0, 60))
    assert only_application(one(samples=[3, 4], top={"defaults": {"average": 1}})).samples == ((3, 4),)


def test_files_merge_and_paths_start_at_the_file_that_names_them(project):
    (project / "base").mkdir()
    (project / "base/lib").mkdir()
    (project / "base/words.txt").write_text("")
    base = {
        "policy": "safe",
        "slots": 3,
        "on-event": "./tell.sh 'a b' {who}",
        "parameters": {"who": "ops", "n": 1},
        "spark": {"memory": "1.5g", "conf": {"spark.myapp.who": "{who}"}, "conf-dir": "lib"},
        "defaults": {"py-files": "lib", "files": ["words.txt"], "env": {"A": 1, "B": 2}, "min-level": 2},
    }
    (project / "base/base.json").write_text(json.dumps(base))
    later = {"policy": "mixed", "parameters": {"n": 2}, "spark": {"cores": 2, "packages": "a:b:1, c:d:2"}}
    unconfigured = {"spark-applications": [{"id": "idle", "path": "nowhere.py"}]}
    pipeline = load("base/base.json", one(env={"B": 3}, lock="db", top=later), unconfigured)
    (application,) = pipeline.applications
    assert (pipeline.settings.policy, pipeline.settings.slots) == ("mixed", 3)
    assert pipeline.settings.on_event == (f"{project}/base/tell.sh", "a b", "ops")
    assert pipeline.settings.spark == SparkSettings(
        None, 2, 1536, None, ("a:b:1", "c:d:2"), {"spark.myapp.who": "ops"}, f"{project}/base/lib"
    )
    assert (pipeline.parameters, pipeline.folder) == ({"who": "ops", "n": "2"}, f"{project}/base")
    assert (application.env, application.locks, application.min_level) == ({"A": "1", "B": "3"}, ("db",), 1)
    assert application.py_files == (f"{project}/base/lib",)
    assert application.files == (AddedFile(f"{project}/base/words.txt"),)
    assert application.cwd == str(project)


FAULTS = [
    (one(path="ap.py"), 'did you mean "app.py"?'),
    (one(path=None), '"path" is required'),
    (one(retrys=1), 'spark-applications[a]: unknown key "retrys"; did you mean "retries"?'),
    (one({"o": [{"path": "x", "wirte": "append"}]}), 'o[1]: unknown key "wirte"; did you mean "write"?'),
    (one({"inputs": []}), 'did you mean "i"?'),
    (one(after=["b"]), "belongs in the application's entry in configuration"),
    (one(top={"dedline": 1}), 'did you mean "deadline"?'),
    (one(top={"spark": {"memory": 4}}), "spark.memory: must be at least 450m"),
    (one(top={"configuration": []}), "nothing to run"),
    (one({"id": "aa"}), 'did you mean "a"?'),
    (one(ni=2), 'ni: is 2, but the configuration gives "a" 1 input'),
    (one(no=True), "no: must be a whole number"),
    (one(retries=-1), "0 or more"),
    (one(timeout=0), "more than 0"),
    (one(average="nan"), "must be seconds"),
    (one(average=5, worst=4), "4 s is below the average, 5 s"),
    (one(levels=[1, 2], average=3), "one for each of its 2 levels"),
    (one(value=[1, 2]), "as it has no levels"),
    (one(samples=[1], worst=2), "either samples"),
    (one(levels=[1, 2], samples=[[1], []]), "at least one"),
    (one(levels=[1, 2], min_level=3), "above the top level"),
    (one(levels=[{"a": 1}, {"b": 1}], args=["{o1}", "{quality.a}"]), "the same keys"),
    (one(levels=[{"a": 1}]), "can use {quality.a}"),
    (one(levels=[1, 2], args=["{o1}"]), "uses its levels"),
    (one(args=["{o1}", "{quality}"]), "has no levels"),
    (one(args=["{o1}", "{i2}"]), 'args[2]: {i2} has no value: "a" has 1 input'),
    (one(args=["{i1}"], before_attempt=["rm", "{o1}"]), '"write": "in-place"'),
    (one(args="{o1} -v"), "must be a list"),
    (one(before_attempt="a && b"), "without a shell"),
    (one(env={"A": {"from_env": "B"}}), '{"from-env": "NAME"}'),
    (one(conf={"spark.executor.memory": "2g"}), "belongs in the top-level spark.conf"),
    (one(conf={"spark.delta.logStore.s3a.impl": "x"}), "belongs in the top-level spark.conf"),
    (one(files=["in.csv", "./in.csv"]), "finds them by name"),
    (one(cwd="in.csv"), "there is no folder"),
    (one({"i": ["*.parquet"]}), "nothing matches"),
    (one({"i": ["file:in.csv"]}), "needs an absolute path"),
    (one({"o": ["gs://n/k"]}), '"write": "in-place"'),
    (one({"o": ["s3://b/"]}), "a whole bucket"),
    (one({"o": [{"path": "s3a://b/k/..", "write": "in-place"}]}), "a whole bucket"),
    (one({"o": ["s3a://b/*"]}), "cannot be a glob"),
    (one({"i": ["s3:/k"]}), "needs a bucket"),
    (one({"i": ["s3://b/k/part"], "o": ["s3a://b/k"]}), "over its own input"),
    (one({"o": [{"path": "table:t", "write": "staged"}]}), "can be staged"),
    (one({"o": ["out/*"]}), "cannot be a glob"),
    (one({"o": ["#a.o1"]}), "is for inputs"),
    (one({"o": ["table:"]}), "names nothing"),
]


@pytest.mark.parametrize(("document", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_one_mistake_is_one_fault(document, cause):
    assert cause in only_fault(document)


def test_all_faults_come_at_once():
    document = wired(a={"i": ["#b.o1"]}, b={"i": ["#a.o1", "gone.csv"]}) | {"policy": "fast"}
    document["spark-applications"][0] |= {"retries": "many", "path": "gone.py"}
    document["spark-applications"].append({"id": "b"})
    faults = "\n".join(faults_of(document))
    for cause in ("policy:", "retries:", "gone.py", "gone.csv", "a cycle", '"b" is already used'):
        assert cause in faults


WORDS = st.sampled_from(["", "a", "#a.o1", "{o1}", "{x-1d}", "table:", "/", "..", "[", "file:", "25:00", "'"])
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["id", "path", "write", "from-env", "conf", "x"]), inner, max_size=3
        )
    ),
    max_leaves=5,
)
SPOTS = [
    *(("top", key) for key in file_keys.FileKeys.names()),
    *(("spark", key) for key in file_keys.SparkKeys.names()),
    *(("defaults", key) for key in file_keys.DefaultKeys.names()),
    *(("spark-applications", key) for key in file_keys.ApplicationKeys.names()),
    *(("configuration", key) for key in file_keys.ConfigurationKeys.names()),
]


@settings(max_examples=600, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(spot=st.sampled_from(SPOTS), value=ANYTHING)
def test_any_value_anywhere_loads_or_is_a_fault(spot, value):
    document = one(top={"spark": {}, "defaults": {}})
    section = document.get(spot[0], document)
    (section[0] if isinstance(section, list) else section)[spot[1]] = value
    try:
        assert len(load(document).applications) == 1
    except PipelineError as error:
        assert error.faults
