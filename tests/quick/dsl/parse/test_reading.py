import json
from dataclasses import replace
from datetime import time

import pytest
from pipeline_files import faults_of, one, only_application, only_fault

from paceline import load
from paceline.dsl.parse import limits

CLEAN = json.dumps(one(ni=1, levels=[5, 25], average=[1, 2.5], top={"slots": 2}), indent=2)
YAML = """\
slots: 2
spark-applications:
  - {id: a, path: app.py, ni: 1, levels: [5, 25], average: [1, 2.5]}
configuration:
  - id: a
    i: [in.csv]
    o:
      - out/a
"""


@pytest.fixture
def write(project):
    def write(name, text):
        (project / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    return write


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.json", "\ufeff" + CLEAN),
        ("p.json", CLEAN.replace("\n", "\r\n")),
        ("p.json", CLEAN.replace("  ", "\t")),
        ("p.json", '/* "a\n*/' + CLEAN.replace("\n", ' // it\'s "x",]\n')),
        ("p.json", CLEAN.replace("25\n", "25, // last\n").replace('"slots": 2', '"slots": 2,')),
        ("p.json", json.dumps(one(ni="1", levels=["5", "25"], average=["1", "2.5"], top={"slots": "2"}))),
        ("p.json", "\n".join(json.dumps({key: value}) for key, value in json.loads(CLEAN).items())),
        ("p.yaml", CLEAN),
        ("p.yaml", YAML),
        ("p.YML", "\ufeff%YAML 1.2\n---\n# note\n" + YAML.replace("\n", "\r\n")),
        ("p.yaml", YAML.replace("configuration", "---\nconfiguration") + "---\n"),
    ],
)
def test_a_file_means_the_same_however_it_is_saved(write, name, text):
    assert replace(load(write(name, text)), sources=()) == replace(load(json.loads(CLEAN)), sources=())


def test_what_looks_like_a_comment_inside_text_is_kept(write):
    args = ["{o1}", "http://x/*y*/", 'a,] \\" // b', "\\"]
    assert only_application(write("p.json", json.dumps(one(args=args)))).args == tuple(args)


def test_spaces_and_accents(project):
    folder = project / "mes données"
    folder.mkdir()
    (folder / "été 1.py").write_text("")
    document = one({"id": "é t.é", "i": ["../in.csv"], "o": ["résultat final"]}, id="é t.é", path="été 1.py")
    (folder / "p.json").write_text(json.dumps(document, ensure_ascii=False), encoding="utf-8")
    application = only_application(folder / "p.json")
    assert (application.id, application.path) == ("é t.é", str(folder / "été 1.py"))
    assert application.inputs[0].location == str(project / "in.csv")
    assert application.outputs[0].location == str(folder / "résultat final")


def test_yaml_scalars_keep_their_spelling(write):
    text = """
deadline: 18:30
parameters: {day: 2026-01-31, version: 1.10, agent: 007, country: no}
spark-applications:
  - id: 1.10
    path: app.py
    no: 0
    levels: [0.10, 1e-3, 5]
    args: [no, 18:30, 0x10, 1_000, True, false, "{quality}"]
    conf: {spark.sql.ansi.enabled: True, spark.myapp.x: false}
configuration: [{id: 1.10}]
"""
    pipeline = load(write("p.yaml", text))
    application = pipeline.by_id["1.10"]
    assert pipeline.settings.deadline == time(18, 30)
    assert pipeline.parameters == {"day": "2026-01-31", "version": "1.10", "agent": "007", "country": "no"}
    assert application.levels == ("0.10", "1e-3", 5)
    assert application.args[:-1] == ("no", "18:30", "0x10", "1_000", "True", "false")
    assert application.conf == {"spark.sql.ansi.enabled": "true", "spark.myapp.x": "false"}


def test_json_numbers_keep_their_spelling(write):
    text = json.dumps(one(args=["{o1}", 7.5])).replace("7.5", "1.10, 1E3")
    assert only_application(write("p.json", text)).args == ("{o1}", "1.10", "1E3")


def test_yaml_anchors_and_merges(write):
    text = """
spark-applications:
  - &base {id: a, path: app.py, retries: 3}
  - {id: b, <<: *base}
configuration: [{id: b}]
"""
    assert only_application(write("p.yaml", text)).retries == 3


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
BAD_FILES = [
    ("p.json", "", "is empty"),
    ("p.yaml", "# nothing\n", "is empty"),
    ("p.json", "[]", "must hold an object"),
    ("p.json", '/* \n */{\n"slots" 2}', "line 3, column 9: is not valid JSON"),
    ("p.json", '{"slots": 2', "ends too early"),
    ("p.json", "{} /* open", "is not valid JSON"),
    ("p.json", "{'slots': 2}", "double quotes"),
    ("p.json", CLEAN.encode("utf-16"), "save it as UTF-8"),
    ("p.json", CLEAN.replace('"ni": 1', '"ni": 1, "ni": 1'), '[a]: the key "ni" is given more than once'),
    ("p.yaml", YAML + "slots: 3\n", 'the key "slots" is given more than once'),
    ("p.json", CLEAN.replace("out/a", "out\\u0000"), "NUL"),
    ("p.yaml", YAML.replace("- out/a", "- #b.o1"), "unquoted # starts a comment"),
    ("p.yaml", YAML.replace("[in.csv]", "#b.o1"), "unquoted # starts a comment"),
    ("p.yaml", YAML.replace("[in.csv]", "[#b.o1]"), "unquoted # starts a comment"),
    ("p.yaml", YAML.replace("[in.csv]", "[ #b.o1 ]"), "unquoted # starts a comment"),
    ("p.yaml", YAML.replace("ni: 1", "args: [{o1}]"), "goes in quotes"),
    ("p.yaml", YAML.replace("out/a", "{day}/a"), "goes in quotes"),
    ("p.yaml", YAML.replace("    i:", "\ti:"), "not tabs"),
    ("p.yaml", "a: !!python/object:os.system x", "tags are not supported"),
    ("p.yaml", "a: &a [*a]", "names no anchor"),
    ("p.yaml", "a: \x07", "is not valid YAML"),
    ("p.json", '{"a":' * 100_000, "nested more than"),
    ("p.json", '{"a":' * 40 + "1" + "}" * 40, "nested more than"),
    ("p.yaml", "[" * 40 + "]" * 40, "nested more than"),
    ("p.yaml", "[" * 100_000, "nest"),
    ("p.json", "[" + "1," * (limits.MAX_VALUES + 1) + "1]", "500,000 values"),
    ("p.json", f"```json\n{CLEAN}\n```", "Markdown fence"),
    ("p.yaml", f"```yaml\n{YAML}```", "Markdown fence"),
    ("p.yaml", YAML.replace("slots: ", "slots:\xa0"), "no-break space"),
    ("p.yaml", BOMB, "YAML alias"),
    ("p.json", " " * (limits.MAX_FILE_BYTES + 1), "8 MiB"),
    ("p.json", json.dumps({"configuration": [{}] * 10_001}), "limit of 10,000"),
]


@pytest.mark.parametrize(("name", "text", "cause"), BAD_FILES, ids=[cause for *_, cause in BAD_FILES])
def test_a_bad_file_is_refused_with_its_cause(write, name, text, cause):
    fault = faults_of(write(name, text))[0]
    assert fault.startswith(name)
    assert cause in fault


def test_every_unreadable_file_is_named(project):
    assert faults_of("nowhere.json", project) == [
        "nowhere.json: cannot be read: No such file or directory",
        f"{project}: cannot be read: Is a directory",
    ]


def test_a_dict_that_holds_itself_is_refused():
    document = one()
    document["defaults"] = document
    assert "nested more than" in only_fault(document)


def test_a_remembered_dict_loads_again_from_another_folder(monkeypatch):
    pipeline = load(one())
    monkeypatch.chdir("/")
    assert load(*pipeline.sources, today=pipeline.today) == pipeline


def test_the_papers_form_has_no_fault_but_its_placeholder_paths(write):
    text = """{"spark-applications":[
{"id":"A","path":"x1","ni":"1","no":"2"},
{"id":"B","path":"x2","ni":"2","no":"1"},
]}
{"configuration":[
{"id":"A","i":["source"],"o":["r1","r2"],},
{"id":"B","i":["#A.o1","#A.o2"],"o":["r1"],}
]}"""
    places = [fault.split(": ")[1] for fault in faults_of(write("p.json", text))]
    assert places == [
        "spark-applications[A].path",
        "spark-applications[B].path",
        "configuration[B].o[1]",
        "configuration[A].i[1]",
    ]
    real = text.replace("x1", "app.py").replace("x2", "app.py").replace("source", "in.csv")
    assert load(write("p.json", real.replace('["r1"]', '["r3"]'))).by_id["B"].upstream == ("A",)
