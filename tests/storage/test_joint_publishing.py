"""An improvement's outputs are all old or all new, whichever write fails or is the last before a kill."""

import errno
import itertools
from contextlib import suppress

import pytest
from storage_kit import DataProject, Killed, data_on, failing
from store_project import die, fed_by

from paceline.store.journal.records import PassEnded
from paceline.store.run_store import PublishedInPart, PublishError

FAULTS = {
    "kill": (Killed(), True),
    "passing error": (OSError(errno.EIO, "Input/output error"), False),
    "lasting error": (OSError(errno.EIO, "Input/output error"), True),
}


def holding_an_improvement(project):
    project.add("a", levels=(1, 2), value=(1, 2), args=("{quality}",))
    project.add("b", [fed_by("a")])
    store = project.open()
    for name in "ab":
        project.publish(store, name, project.begin(store, name))
    project.version = "v2"
    for name, level in (("a", 2), ("b", 1)):
        staged = project.begin(store, name, 2, level)
        store.hold(project.applications[name], 2, level, staged=staged, modules=())
    return store


def assert_all_of(project, version):
    assert project.held("out/a") == project.held("out/b") == project.written(version)


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        *(("folder", fault) for fault in FAULTS),
        ("s3_in_memory", "kill"),
        *(pytest.param("s3_in_memory", fault, marks=pytest.mark.slow) for fault in FAULTS if fault != "kill"),
        *(pytest.param("hdfs", fault, marks=pytest.mark.slow) for fault in FAULTS),
    ],
)
def test_a_fault_at_any_write_leaves_outputs_that_belong_together(request, tmp_path, kind, fault):
    error, lasting = FAULTS[fault]
    outcomes = set()
    for step in itertools.count():
        project = DataProject(tmp_path / str(step), data_on(kind, request, tmp_path / str(step) / "data"))
        store, told = holding_an_improvement(project), None
        assert_all_of(project, "v1")
        with failing(step, error, lasting=lasting) as failures, suppress(Killed, PublishedInPart):
            try:
                store.publish_together(2, ["a", "b"])
                told = "v2"
            except PublishError as failure:
                told = None if isinstance(failure, PublishedInPart) else "v1"
        if told:
            assert_all_of(project, told)
        die(store)
        project.open().close()
        is_new = any(isinstance(each, PassEnded) and each.published for each in store.records())
        assert_all_of(project, "v2" if is_new else "v1")
        assert {name: each.level for name, each in project.assess().items()} == {"a": 1 + is_new, "b": 1}
        assert not project.leftovers()
        if not failures:
            break
        outcomes.add(is_new)
    assert outcomes == {False, True}


def test_what_a_later_application_changed_in_staging_is_not_published(project):
    store = holding_an_improvement(project)
    project.data.write(f"{store._improvement.held['a'].staged[0]}/extra", "")
    with pytest.raises(PublishError, match="a later application changed the outputs of a"):
        store.publish_together(2, ["a", "b"])
    assert_all_of(project, "v1")
    store.close()
