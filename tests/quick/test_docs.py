"""The manual's links lead somewhere, its reference is complete, and its examples load."""

import json
import re
from pathlib import Path

import pytest
import typer
import yaml

import paceline
from paceline import app
from paceline.cli import main
from paceline.dsl.schema.file_keys import json_schema

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]
FOLDERS = ("actors", "compat", "controller", "dsl", "examples", "paceline", "scripts", "tests", ".ci")
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def resolves(folder, link):
    name, _, anchor = link.partition("#")
    target = folder / name
    return target.exists() and (not anchor or anchor in anchors(target))


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    return [page.name + link if link.startswith("#") else link for link in found]


def code_words(page):
    spans = re.findall(r"`([^`]+)`", prose(page))
    return {word for span in spans for word in re.findall(r"[\w$.-]+", span)}


def test_every_link_and_anchor_resolves():
    found = [(page, link) for page in PAGES for link in links(page)]
    assert found and [(page.name, link) for page, link in found if not resolves(page.parent, link)] == []


def test_the_index_lists_every_page():
    listed = {DOCS / link for link in links(DOCS / "README.md")}
    assert set(DOCS.rglob("*.md")) - listed == {DOCS / "README.md"}


def test_every_page_that_the_source_names_exists():
    files = [*ROOT.glob("*.*"), *(path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))]
    named = {
        link.decode()
        for path in files
        if path.is_file() and path.suffix != ".pyc"
        for link in re.findall(rb"\bdocs/[\w/-]+\.(?:md|png|svg)(?:#[\w-]+)?", path.read_bytes())
    }
    assert named and [link for link in named if not resolves(ROOT, link)] == []


def test_every_source_path_that_the_manual_names_exists():
    path = re.compile(rf"(?<![\w/.-])(?:{'|'.join(map(re.escape, FOLDERS))})/[\w/.-]*[\w/]")
    named = {name for page in PAGES for name in path.findall(page.read_text())}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_the_reference_has_every_command_option_and_python_name():
    commands = typer.main.get_command(main.app).commands
    options = {flag for each in commands.values() for one in each.params for flag in one.opts if "--" in flag}
    names = {f"paceline.{name}" for name in paceline.__all__} | {f"app.{name}" for name in app.__all__}
    assert {*commands, *options, *names} - code_words(DOCS / "commands.md") == set()


def test_the_reference_has_every_key():
    schema = json_schema()
    keys = {key for each in (schema, *schema["$defs"].values()) for key in each.get("properties", ())}
    assert keys and keys - code_words(DOCS / "reference/pipeline-file.md") == set()


def pipelines():
    for page in PAGES:
        for number, (language, text) in enumerate(FENCE.findall(page.read_text()), 1):
            if language in ("yaml", "json") and "spark-applications" in text:
                yield pytest.param(language, text, id=f"{page.stem}-{number}")


@pytest.mark.parametrize(("language", "text"), list(pipelines()))
def test_a_whole_pipeline_in_the_manual_loads_without_a_warning(tmp_path, language, text):
    document = json.loads(text) if language == "json" else yaml.safe_load(text)
    for script in (tmp_path / each["path"] for each in document["spark-applications"] if "path" in each):
        script.parent.mkdir(exist_ok=True)
        script.write_text("SELECT 1" if script.suffix == ".sql" else "")
    (file := tmp_path / f"pipeline.{language}").write_text(text)
    pipeline = paceline.load(file, check_inputs=False)
    assert pipeline.applications and not pipeline.warnings
