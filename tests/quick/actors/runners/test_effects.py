"""What a script's Python does outside its staged outputs is noted, and in an improvement stopped."""

import json
import subprocess
import sys

import pytest

from paceline.actors.runners.process import python_writes
from paceline.store.outputs.write_notes import NOTES, RULES, read_notes

WATCHED = "import runpy, sys; runpy.run_path(sys.argv[1])['watch'](sys.argv[2]); exec(sys.argv[3])"
HARMLESS = """
import logging, multiprocessing, os, platform, shutil, sqlite3, tempfile, uuid
logging.basicConfig(filename="job.log")
with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as file:
    open(os.path.join(folder, "part"), "w").close(), open(file.name, "w").close()
open(os.devnull, "w"), open("kept").read(), platform.processor(), uuid.uuid1(), sqlite3.connect(":memory:")
os.makedirs("stage/1/out"), open("stage/1/out/a", "w").close(), os.rename("stage/1/out/a", "stage/1/out/b")
shutil.rmtree("stage/1/out")
"""
OWN_SERVER = "import socket; server = socket.create_server(('127.0.0.1', 0)); "
EFFECTS = {
    "open('kept', 'a').write('more')": "wrote to ",
    "import os; os.remove('kept')": "changed ",
    "import shutil; shutil.move('kept', 'archived')": "changed ",
    "import sqlite3; sqlite3.connect('new.db')": "opened the database ",
    "import os; os.system('rm kept')": "ran the program rm",
    "import subprocess; subprocess.run(['rm', 'kept'])": "ran the program rm",
    f"{OWN_SERVER}socket.create_connection(server.getsockname())": "connected to 127.0.0.1",
    "import pyarrow as a, pyarrow.parquet as p; p.write_to_dataset(a.table({'n': [1]}), 'rows')": "wrote to ",
    "import pyarrow as a, pyarrow.parquet as p; p.write_table(a.table({'n': [1]}), 'kept')": "wrote to ",
    "import psycopg2": "used psycopg2",
}


def watched(folder, code, effects, outdated=()):
    scratch = folder / "scratch"
    scratch.mkdir()
    (folder / "kept").write_text("old")
    (scratch / NOTES).touch()
    (scratch / RULES).write_text(
        json.dumps({"staging": [{"mark": "stage/1/"}], "effects": effects, "outdated": outdated})
    )
    command = [sys.executable, "-c", WATCHED, python_writes.__file__, scratch, code]
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return ended, [note for note in read_notes(scratch) if note.op in ("effect", "outdated")]


def test_logs_temporary_files_and_staged_outputs_are_no_effects(tmp_path):
    ended, notes = watched(tmp_path, HARMLESS, "refuse")
    assert (ended.stderr, notes) == ("", [])


def test_a_first_attempt_is_not_hindered(tmp_path):
    ended, notes = watched(tmp_path, "open('kept', 'a').write('er'); open('other', 'w')", "note")
    assert (ended.stderr, notes) == ("", [("effect", f"wrote to {tmp_path}/kept")])
    assert (tmp_path / "kept").read_text() == "older"


@pytest.mark.parametrize("code", EFFECTS)
def test_an_improvement_is_stopped_before_an_effect(tmp_path, code):
    ended, notes = watched(tmp_path, code, "refuse")
    assert notes[0].path.startswith(EFFECTS[code]) and "Paceline stopped this improvement" in ended.stderr
    assert {each.name for each in tmp_path.iterdir()} == {"kept", "scratch"}
    assert (tmp_path / "kept").read_text() == "old"


def test_an_improvement_cannot_read_the_result_that_it_replaces(tmp_path):
    ended, notes = watched(tmp_path, "open('kept')", "ignore", [str(tmp_path / "kept")])
    assert ended.returncode and notes == [("outdated", str(tmp_path / "kept"))]
