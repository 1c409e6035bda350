"""When an input counts as arrived, in a folder and on S3."""

from dataclasses import replace

from paceline.dsl.pipeline import DirectInput, Wait
from paceline.store.arrivals import STILL_CHANGING, Arrivals
from paceline.store.backends.registry import Storages


def watching(project, name, wait, **keys):
    port = replace(DirectInput(project.at(name), wait=wait), **keys)
    project.add("load", [port], [])
    arrivals = Arrivals(Storages.of(project.pipeline, project.environ))
    return lambda now=0: arrivals.absent_because(port, now)


def test_with_no_marker_it_must_stay_the_same(project):
    look = watching(project, "in", Wait())
    assert look(0) == "is not there"
    project.put("in/.hidden", "")
    assert look(1) == "is empty"
    project.put("in/_temporary/0/part-0", "rows")
    assert look(2) == look(50) == "is still being written (_temporary/0/part-0)"
    project.data.remove(project.at("in/_temporary"))
    project.put("in/part-0", "rows")
    assert look(51) == STILL_CHANGING
    project.put("in/part-0", "more rows")
    assert [look(60), look(69), look(70)] == [STILL_CHANGING, STILL_CHANGING, None]


def test_what_was_only_just_written_is_not_trusted_at_first_sight(project):
    project.put("in/a.csv", "rows")
    assert watching(project, "in/*.csv", Wait(quiet=3600))() == STILL_CHANGING


def test_a_folder_has_its_marker_inside(project):
    look = watching(project, "in/day", Wait(marker="_DONE"))
    project.put("in/day/part-0", "rows")
    project.put("in/_DONE", "")
    assert look() == "has no marker"
    project.put("in/day/_DONE", "")
    assert look() is None


def test_a_file_has_its_marker_beside_it_and_must_be_there_too(project):
    look = watching(project, "in/day.csv", Wait(marker="day.done"))
    project.put("in/day.done", "")
    assert look() == "is not there"
    project.put("in/day.csv", "rows")
    assert look() is None


def test_a_table_is_waited_for_by_a_marker_elsewhere(project):
    look = watching(project, "", Wait(marker=project.at("flags/sales")), location="sales", kind="table")
    assert look() == "has no marker"
    project.put("flags/sales", "")
    assert look() is None
