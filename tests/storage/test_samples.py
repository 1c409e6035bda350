"""Samples on every kind of storage."""

import pytest
from sample_kit import chosen

from paceline.store.backends.local import LocalPath
from paceline.store.backends.registry import Storages


@pytest.fixture
def at(project):
    project.add("a", ["raw"], [project.output("out")])
    return Storages.of(project.pipeline, project.environ).at


def test_files_and_rows_are_drawn_on_the_storage_or_away_from_it(project, at, tmp_path):
    for number in range(10):
        project.put(f"raw/day=1/part-{number}.csv", f"n\n{number}\n")
    project.put("raw/day=2/part-0.csv", "n\n" + "".join(f"{number}\n" for number in range(100, 150)))
    before, found = project.held("raw"), []
    for folder in (at(project.at("sample")), LocalPath(tmp_path / "sample")):
        path = at(chosen(project.at("raw"), 0.2, at=at).draw(folder, tmp_path).location)
        found.append({name: (path / name).read_bytes().decode() for name in path.input_listing()})
        folder.remove()
    assert found[0] == found[1] and project.held("raw") == before
    assert [len(text.split()) - 1 for _, text in sorted(found[0].items())] == [1, 1, 10]


def test_where_there_are_no_links_a_glob_is_narrowed_and_nothing_is_copied(project, at, tmp_path):
    for number in range(20):
        project.put(f"raw/{number // 10}/part-{number % 10}-1f0c.csv", f"n\n{number % 10}\n")
    folder = at(project.at("sample"))
    sample = chosen(project.at("raw/*/*.csv"), 0.2, at=at)
    assert len(at(sample.draw(folder, tmp_path).location).input_listing()) == 4
    assert sample.reason.endswith("with no copy") and folder.exists() == bool(folder.local)
    # Spark would find partition columns in the folders that this matches.
    assert chosen(project.at("raw/*"), 0.2, at=at).reason.endswith("no copy" if folder.local else "no links")
