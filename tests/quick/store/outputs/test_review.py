"""Each program runs on two days, on its own and staged. It leaves the same, or is safely refused."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from store_project import project_fixture  # noqa: F401

from paceline.actors.runners.process import python_writes
from paceline.dsl.pipeline import Output
from paceline.store.outputs.checks.command_notes import command_notes
from paceline.store.run_store import PublishError, WriteRefused
from paceline.store.state import SIDE_FOLDER

HEAD = "import glob, os, shutil, sqlite3, sys\nfrom pathlib import Path\nout, day = sys.argv[1:]\n"
WATCHED = (
    "import runpy, sys; runpy.run_path(sys.argv.pop(1))['watch'](sys.argv.pop(1)); "
    "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
)
FOLDER = "os.makedirs(out, exist_ok=True)\n"
DAILY = "Path(out, day).write_text(day)"
CSV = "Path(out, day + '.csv').write_text(day)"
APPEND = "open(out, 'a').write(day)"

SAME = {
    "a file": "Path(out).write_text(day)",
    "the same names": FOLDER + "Path(out, 'a').write_text(day)",
    "a header, then appends": "open(out, 'w').write('h')\nopen(out, 'a').write(day)",
    "a rename": "Path(out + '.tmp').write_text(day)\nos.replace(out + '.tmp', out)",
    "a probe to make the folder": "if not os.path.isdir(out): os.mkdir(out)\nPath(out, 'a').write_text(day)",
    "cleared if there": "if os.path.exists(out):\n    shutil.rmtree(out)\n" + FOLDER + DAILY,
    "cleared regardless": "shutil.rmtree(out, ignore_errors=True)\n" + FOLDER + DAILY,
    "cleared by rm": "if os.path.exists(out): os.system(f'rm -r {out}')\n" + FOLDER + DAILY,
    "cleared file by file": FOLDER + "for each in glob.glob(out + '/*'): os.remove(each)\n" + DAILY,
    "cleared by a helper": "def clean(p):\n    for f in os.listdir(p): os.remove(os.path.join(p, f))\n"
    "if os.path.exists(out): clean(out)\n" + FOLDER + DAILY,
    "cleared after a guard": "def clean(p):\n    if not os.path.exists(p):\n        return\n"
    "    shutil.rmtree(p)\nclean(out)\n" + FOLDER + DAILY,
    "cleared by way of a variable": "there = Path(out).exists()\nprint(there)\n"
    "if there: shutil.rmtree(out)\n" + FOLDER + DAILY,
    "cleared by way of a list": FOLDER + "old = sorted(Path(out).glob('*'))\nfor f in old:\n"
    "    if f.is_file(): f.unlink()\n" + DAILY,
    "cleared by a pattern": "for f in Path(out).glob('*.csv'): f.unlink()\n" + FOLDER + CSV,
    "cleared by an ending": FOLDER + "for f in os.listdir(out):\n"
    "    if f.endswith('.csv'): os.remove(f'{out}/{f}')\n" + CSV,
    "cleared under a flag": "fresh = True\nif fresh and os.path.isdir(out): shutil.rmtree(out)\n"
    + FOLDER
    + DAILY,
    "cleared by a child": "import subprocess\nsubprocess.run(['rm', '-rf', out])\n" + FOLDER + DAILY,
    "a swap": "os.mkdir(out + '.new')\nPath(out + '.new', day).write_text(day)\n"
    "if os.path.exists(out): os.rename(out, out + '.old')\nos.rename(out + '.new', out)\n"
    "shutil.rmtree(out + '.old', ignore_errors=True)",
    "a careful folder": "if not os.path.exists(out):\n    try: os.makedirs(os.path.abspath(out))\n"
    "    except OSError as e:\n        if e.errno != 17: raise\nPath(out, 'a').write_text(day)",
    "a folder from a helper": "def made(p):\n    if os.path.isdir(p):\n        return p\n    os.mkdir(p)\n"
    "    return p\nPath(made(out), 'a').write_text(day)",
    "a probe that is logged": "there = os.path.exists(out)\nprint(1, there)\nPath(out).write_text(day)",
    "a forced write": "force = True\nif force or not os.path.exists(out):\n    Path(out).write_text(day)",
    "a touch first": "Path(out).touch()\nPath(out).write_text(day)",
    "a manifest": FOLDER + "Path(out, 'manifest').write_text(os.path.join(out, day))",
    "a link within": FOLDER + "Path(out, 'a').write_text(day)\n"
    "if os.path.islink(out + '/l'): os.remove(out + '/l')\nos.symlink(out + '/a', out + '/l')",
    "a link outwards": "shutil.rmtree(out, ignore_errors=True)\n" + FOLDER + "Path('in').write_text(day)\n"
    "os.symlink(os.path.relpath('in', out), out + '/l')",
    "a link inwards": "Path(out).write_text(day)\nos.makedirs('links', exist_ok=True)\n"
    "Path('links/latest').unlink(missing_ok=True)\nos.symlink(out, 'links/latest')",
}
REFUSED = {
    "an append": ("open(out, 'a').write(day)", "append"),
    "a file a day": (FOLDER + DAILY, "update"),
    "a folder a day": ("os.makedirs(f'{out}/{day}')\nPath(out, day, 'a').write_text(day)", "update"),
    "skipped if there": ("if not Path(out).exists():\n    Path(out).write_text(day)", "update"),
    "a probe in a helper": (
        "def done():\n    return os.path.exists(out)\nif done(): sys.exit(0)\nPath(out).write_text(day)",
        "update",
    ),
    "a running total": (
        "try: old = open(out).read()\nexcept OSError: old = ''\nPath(out).write_text(old + day)",
        "update",
    ),
    "cleared under a flag that is off": (
        "fresh = False\nif os.path.exists(out) and fresh: shutil.rmtree(out)\n" + FOLDER + DAILY,
        "update",
    ),
    "cleared under an inner flag": (
        "if os.path.exists(out):\n    if os.environ.get('FULL_REFRESH'): os.remove(out)\n" + APPEND,
        "append",
    ),
    "refused under a flag that is off": (
        "if os.path.exists(out) and day == '0':\n    raise OSError\n" + APPEND,
        "append",
    ),
    "each day once": (FOLDER + "if day in os.listdir(out):\n    raise OSError\n" + DAILY, "update"),
    "old days expire": (
        FOLDER + "for f in os.listdir(out):\n    if f < '0': os.remove(f'{out}/{f}')\n" + DAILY,
        "update",
    ),
    "the last seven stay": (
        FOLDER + "for f in sorted(glob.glob(out + '/*'))[:-7]: os.remove(f)\n" + DAILY,
        "update",
    ),
    "leftovers are cleared": (
        FOLDER + "for f in glob.glob(out + '/*.tmp'): os.remove(f)\n" + DAILY,
        "update",
    ),
    "a marker is cleared": (
        "if os.path.exists(out): Path(out, 'done').unlink(missing_ok=True)\n" + FOLDER + DAILY,
        "update",
    ),
    "a backup": (
        "os.makedirs('links', exist_ok=True)\nif os.path.exists(out): shutil.move(out, 'links/' + day)\n"
        "Path(out).write_text(day)",
        "update",
    ),
    "a probe as an argument": (
        "def save(more): open(out, 'a' if more else 'w').write(day)\nsave(os.path.exists(out))",
        "update",
    ),
    "a glob of a missing folder": (
        "old = [f.read_text() for f in Path(out).glob('*')]\n"
        + FOLDER
        + "Path(out, 'a').write_text(str(old))",
        "update",
    ),
    "an append by a child": ("os.system(f'echo {day} >> \"{out}\"')", "append"),
    "saved before it is cleared": (
        "def keep(p): shutil.copy(p, 'kept')\nif os.path.exists(out):\n    keep(out)\n    os.remove(out)\n"
        "Path(out).write_text(day)",
        "update",
    ),
    "an early return": (
        "def main():\n    if os.path.exists(out): return\n    Path(out).write_text(day)\n"
        "    shutil.rmtree(out + '.tmp', ignore_errors=True)\nmain()",
        "update",
    ),
    "an append, and then a sort": (
        APPEND + "\nPath('sorted').write_text(''.join(sorted(open(out).read())))\nos.replace('sorted', out)",
        "append",
    ),
    "a marker of its own": (
        FOLDER + "Path(out, 'part-' + day).write_text(day)\nPath(out, '_SUCCESS').touch()",
        "update",
    ),
    "a DuckDB file": ("Path(out).write_text(day * 8 + 'DUCK')", "update"),
    "a database": ("sqlite3.connect(out).execute(f'create table t{day}(x)')", "update"),
}
SAME_COMMANDS = [
    "echo $2 > $1",
    "rm -rf $1; mkdir -p $1; echo > $1/$2",
    "mkdir -p $1; echo $2 > $1/a",
    'mkdir -p $1; rm -f "$1"/*.csv; echo > $1/$2.csv',
    'o=${1:?}\nif [ -d "$o" ]; then\n  rm -r "$o"\nfi\nmkdir -p "$o"; echo > "$o/$2"',
    "[ -f $1 ] && rm $1; echo $2 >> $1",
    "echo head > $1 && echo $2 >> $1 && test -s $1",
    "echo $2 >> $1.tmp; mv $1.tmp $1",
    "o=$1; add() { echo row >> $o; }; echo $2 > $o; add",
    "echo $2 | tee $1; sort $1 > sorted; mv sorted $1",
    "rm -f $1; echo $2 >> $1; sort $1 > sorted; mv sorted $1",
    "mkdir -p $1; cd $1; echo head > a; echo $2 >> a",
]
REFUSED_COMMANDS = [
    ('o="$1"; echo $2 >> "$o"', "append"),
    ("mkdir -p $1; echo > $1/$2", "update"),
    ("[ -f $1 ] || echo head > $1; echo $2 >> $1", "append"),
    ("if [ ! -f $1 ]; then echo head > $1; fi; echo $2 >> $1", "append"),
    ("mkdir -p $1; echo > day$2; mv day$2 $1", "update"),
    ("mkdir -p $1; echo > day$2; cp -a day$2 $1/", "update"),
    ("rm -f $1.tmp; echo $2 >> $1", "append"),
    ("# rm -f $1\necho $2 >> $1", "append"),
    ('if [ -n "$FULL_REFRESH" ]; then rm -f $1; fi; echo $2 >> $1', "append"),
    ("echo $2 >> $1 || { rm -f $1; exit 1; }", "append"),
    ('d=${1%/}; f="$d/all.csv"; mkdir -p $d; echo $2 >> "$f"', "append"),
    ("mkdir -p $1; for n in a b; do echo $2 >> $1/$n.csv; done", "append"),
    ("echo $2 >> $1; sort $1 > sorted; mv sorted $1", "append"),
    ("touch $1; echo $2 | cat $1 - > both; mv both $1", "update"),
    ("mkdir $1; echo > $1/$2; echo 'saved -> '$1", "update"),
    ("mkdir -p $1; echo > $1/part-$2; touch $1/_SUCCESS", "update"),
    ("mkdir -p $1; cd $1; echo $2 >> all", "append"),
    ("mkdir -p $1; echo > $1/$2; rm -f scratch", "update"),
    ("[ -f $1 ] && exit 0; echo $2 > $1", "update"),
]


def tree(folder):
    """What a reader finds, through any links."""
    paths = [each for top in ("out", "links") for each in (folder / top).rglob("*")]
    return {
        str(each.relative_to(folder)): each.read_bytes().replace(bytes(folder), b"")
        for each in paths
        if not each.is_dir() and SIDE_FOLDER not in each.parts
    }


def add(project, code=None, shell=None, **output):
    keys = {"kind": "command", "args": ("sh", "-c", shell, "sh", "{o1}", "1")} if shell else {}
    outputs = [Output(str(project.folder / "out/t"), written="out/t", **output)]
    return project.add("a", outputs=outputs, script=HEAD + (code or ""), **keys)


def call(application, folder, out, day, watcher=()):
    program = application.args[:4] or [sys.executable, "-S", *watcher, application.path]
    subprocess.run([*program, out, day], cwd=folder, check=True)


def staged(project, day, **options):
    application, store = project.applications["a"], project.open(**options)
    try:
        paths = store.stage(application, 1, 1)
        watcher = ("-c", WATCHED, python_writes.__file__, store.scratch("a", 1))
        call(application, project.folder, paths[0], day, watcher)
        store.publish(application, 1, 1, staged=paths, modules=())
    finally:
        store.close()


def on_its_own(project, days):
    folder = project.folder / "alone"
    (folder / "out").mkdir(parents=True)
    for day in days:
        call(project.applications["a"], folder, str(folder / "out/t"), day)
    return tree(folder)


@pytest.mark.parametrize(
    "program",
    [*({"code": each} for each in SAME.values()), *({"shell": each} for each in SAME_COMMANDS)],
    ids=[*SAME, *SAME_COMMANDS],
)
def test_staging_leaves_what_the_program_leaves_on_its_own(project, program):
    add(project, **program)
    staged(project, "1")
    staged(project, "2")
    assert tree(project.folder) == on_its_own(project, "12")
    assert project.stale() == {}


@pytest.mark.parametrize(
    ("program", "cure"),
    [*(({"code": a}, b) for a, b in REFUSED.values()), *(({"shell": a}, b) for a, b in REFUSED_COMMANDS)],
    ids=[*REFUSED, *(shell for shell, _ in REFUSED_COMMANDS)],
)
def test_a_write_that_keeps_old_data_is_refused_with_the_line_to_use(project, program, cure):
    add(project, **program)
    staged(project, "1")
    before = tree(project.folder)
    with pytest.raises(WriteRefused, match=f'{{"path": "out/t", "write": "{cure}"}}'):
        staged(project, "2")
    assert tree(project.folder) == before


@pytest.mark.parametrize("name", ["an append", "a file a day", "a running total"])
def test_the_line_that_a_refusal_gives_works(project, name):
    code, cure = REFUSED[name]
    add(project, code)
    staged(project, "1")
    with pytest.raises(WriteRefused):
        staged(project, "2")
    project.change("a", outputs=(project.output("out/t", cure),))
    staged(project, "2")
    assert tree(project.folder) == on_its_own(project, "12")


def test_an_explicit_staged_replaces_it_all(project):
    add(project, FOLDER + DAILY, replaces_all=True)
    staged(project, "1")
    staged(project, "2")
    assert os.listdir(project.folder / "out/t") == ["2"]


def test_overwrite_gives_up_foreign_files_but_not_an_earlier_days(project):
    add(project, FOLDER + DAILY)
    project.write("out/t/mine", "x")
    staged(project, "1", overwrite=True)
    assert os.listdir(project.folder / "out/t") == ["1"]
    with pytest.raises(PublishError, match="would delete 1"):
        staged(project, "2", overwrite=True)


@pytest.mark.parametrize("replaces_all", [False, True])
@pytest.mark.parametrize("place", ["out + '.meta'", "Path(out).parents[1] / 't.meta'"])
def test_a_file_beside_the_output_is_not_deleted_in_silence(project, place, replaces_all):
    add(project, f"Path(out).write_text(day)\nPath({place}).write_text(day)", replaces_all=replaces_all)
    with pytest.raises(PublishError, match=r"also wrote t\.meta beside it"):
        staged(project, "1")
    assert not Path(project.folder, "out/t").exists()


def test_a_staging_path_in_a_binary_file_is_refused(project):
    add(project, "import pickle\nPath(out).write_bytes(pickle.dumps({'home': out}))")
    with pytest.raises(PublishError, match=r"records a temporary staging path.*in-place"):
        staged(project, "1")


def test_an_empty_folder_does_not_replace_data(project):
    add(project, FOLDER + "if day == '1': " + DAILY)
    staged(project, "1")
    with pytest.raises(PublishError, match="empty folder"):
        staged(project, "2")
    assert os.listdir(project.folder / "out/t") == ["1"]


def test_a_table_that_is_there_already_is_answered_with_the_way_to_replace_it(project):
    application = project.add("a", outputs=[Output("db.twice", "table", "in-place")])
    store = project.open()
    error = "[TABLE_OR_VIEW_ALREADY_EXISTS] Cannot create table or view `db`.`{}`"
    assert '{"path": "table:db.twice", "write": "replace"}' in store.cure_for(
        application, 1, error.format("twice")
    )
    assert store.cure_for(application, 1, error.format("other")) is None
    store.close()


@pytest.mark.parametrize(
    ("args", "script"),
    [
        (("./a.sh", "--out", "{o1}"), 'case $1 in\n--out) to="$2"; shift;;\nesac\necho >> "$to"'),
        (("./a.sh", "-o", "{o1}"), 'case $flag in o) to=$OPTARG;; esac; echo >> "${to}"'),
        (("bash", "-ec", "echo >> $1", "bash", "{o1}"), ""),
        (("spark-submit", "a.py", "--out={o1}"), 'rows.write.csv(options.out, mode="append")'),
    ],
)
def test_a_command_is_understood_however_it_is_given_the_path(project, args, script):
    application = project.add("a", kind="command", args=args)
    assert ("append", "") in command_notes(application, 1, [script], ["_SUCCESS"], [])


def test_the_text_of_a_python_counts_only_if_it_was_not_watched(project):
    application = project.add("a", kind="command", args=("python", "a.py", "{o1}"))
    script = "out = sys.argv[1]\nif full:\n    shutil.rmtree(out)\nopen(out, 'a')"
    assert command_notes(application, 1, [script], [], []) == [("append", "")]
    assert command_notes(application, 1, [script], [], [("watched", "")]) == [("watched", "")]
