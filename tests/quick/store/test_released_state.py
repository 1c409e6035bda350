"""State that version 0.1.0 really wrote opens whole, and its results are reused."""

import json
import zlib

import pytest
from released_state import FINISHED, data_files, printed, released_fixture  # noqa: F401

from paceline.cli.main import main
from paceline.controller.timing import StartUp
from paceline.store.history import add_to_history, read_history
from paceline.store.packing import pack, unpack, unpack_each


@pytest.fixture
def command(released, capsys, caplog):
    def call(*arguments, code=0):
        with pytest.raises(SystemExit) as stop:
            main(list(arguments))
        said = capsys.readouterr()
        assert (stop.value.code or 0) == code, said.err
        return json.loads(said.out) if "--json" in arguments else said.out + said.err

    yield call
    assert "damaged" not in "".join(record.message for record in caplog.get_records("call"))


def with_a_new_field(value):
    """In each map that has fixed fields, and at the end of each array that has."""
    if "type" in value and "moves" in value:
        value["moves"] = [(*move, "later") for move in value["moves"]]
    if workload := value.get("workload"):
        options = [option for task in workload["tasks"] for option in task["options"]]
        for part in filter(None, (workload, workload["start_up"], *workload["tasks"], *options)):
            with_a_new_field(part)
    value["from_a_later_version"] = {"any": ["shape"]}
    return value


def add_unknown_fields(folder):
    stored = [
        *folder.glob(".paceline/**/*.msgpack"),
        *folder.glob("**/.receipt-*"),
        *folder.glob("**/.claim-*"),
    ]
    for path in stored:
        first, *rest = values = [value for value, _ in unpack_each(path.read_bytes())]
        if path.name == "journal.msgpack":
            payloads = [pack(with_a_new_field(unpack(payload))) for _, payload in values]
            values = [(zlib.crc32(payload), payload) for payload in payloads]
        else:
            values = [with_a_new_field(first), *((kind, with_a_new_field(each)) for kind, each in rest)]
        path.write_bytes(b"".join(map(pack, values)))


@pytest.fixture(params=["as written", "with unknown fields"])
def either(released, request):
    if request.param == "with unknown fields":
        add_unknown_fields(released)
    return released


def has_all_of(new, old):
    """A document may have gained fields."""
    if isinstance(old, dict):
        return all(name in new and has_all_of(new[name], each) for name, each in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(has_all_of, new, old))
    return new == old


def actions(plan):
    return {each["id"]: each["action"] for each in plan["applications"]}


def test_runs_read_as_they_did(either, command):
    nightly, runs = printed("run"), printed("runs")
    for each in runs["runs"]:
        del each["started"]  # it is in the reader's time zone
    assert has_all_of(command("runs", "--json"), runs)
    assert has_all_of(command("show", "--json"), printed("show"))
    assert has_all_of(command("logs", nightly["run"], "--json"), printed("logs"))
    shown = command("show", nightly["run"], "--json")
    error = nightly["applications"][-1].pop("error")  # its cause now comes first
    assert set(error.splitlines()) <= set(shown["applications"][-1]["error"].splitlines())
    assert has_all_of(shown, nightly)


def test_the_report_has_the_outline_and_the_ends_of_the_logs(either, command):
    command("report", printed("run")["run"], "--output", "page.html")
    page = (either / "page.html").read_text()
    assert 'id="graph"' in page and "cleaned at 10" in page and "outline is missing" not in page


def test_the_history_is_migrated_to_the_pipeline_that_made_it(released, command):
    def sources(*files):
        plan = command("plan", *files, "--force", "--json")
        return {each["id"]: each["source"] for each in plan["applications"]}

    nightly = (released / "nightly.yaml").read_text()
    (released / "other.yaml").write_text(nightly)
    (released / "nightly.yaml").write_text(nightly.replace("[eu, us]", "[eu, us, asia]"))
    state = released / ".paceline"
    as_released = read_history(state)
    assert {each.owner for each in as_released.observations} == {"../nightly.yaml"}
    for version in (1, 2):
        assert next(unpack_each((state / "history.msgpack").read_bytes()))[0]["version"] == version
        found = sources("nightly.yaml")
        assert [name for name in FINISHED if not found[name].startswith("history: 1 time")] == ["clean"]
        assert found["clean"].startswith("estimated beyond the levels in the history")
        assert found["note.asia"].endswith("from the other copies of note")
        assert set(sources("other.yaml").values()) == {"no times"}
        add_to_history(state, [], StartUp(20, 0))
    assert read_history(state).observations == as_released.observations


def test_results_times_receipts_and_claims_still_count(either, command):
    assert {each.application for each in read_history(either / ".paceline").observations} == set(FINISHED)
    before = data_files()
    pinned = ("nightly.yaml", "--policy", "fixed:1", "--json")
    assert actions(command("plan", *pinned)) == {**dict.fromkeys(FINISHED, "reuse"), "gate": "run"}
    assert set(actions(command("plan", *pinned, "--force")).values()) == {
        "run"
    }  # no output is taken for foreign
    result = command("run", *pinned, *(word for name in FINISHED for word in ("--only", name)))
    assert [each["id"] for each in result["applications"] if each["status"] == "reused"] == list(FINISHED)
    assert data_files() == before
    assert not list((either / "other").glob(".paceline-outputs/*"))  # the killed run's claim and staging


@pytest.mark.parametrize(
    ("change", "rerun"),
    [
        ("columns.py", {"clean", "log", "table", "hold", "count"}),
        ("raw/words.txt", {"clean", "log", "table", "hold", "count"}),
        ("count.py", {"hold", "count"}),
        ("note.sh", {"note.eu", "note.us", "direct"}),
    ],
)
def test_a_change_since_then_is_noticed(released, command, change, rerun):
    with (released / change).open("a") as file:
        file.write("# changed\n")
    plan = command("plan", "nightly.yaml", "--policy", "fixed:1", "--json")
    assert {name for name, action in actions(plan).items() if action != "reuse"} == rerun | {"gate"}
