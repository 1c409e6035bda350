"""Storage that fails while stored results are checked, and is back when the applications start."""

import errno

import pytest
from fake_project import Project

from paceline import PipelineError
from paceline.store.backends.local import LocalPath


@pytest.mark.parametrize(
    ("look", "name"), [("listing", "log"), ("listing", "clean"), ("input_listing", "in")]
)
def test_an_append_is_not_repeated_because_a_result_could_not_be_checked(tmp_path, monkeypatch, look, name):
    project = Project(tmp_path)
    (tmp_path / "in").write_text("rows")
    project.add("clean", i=["in"], o=["out/clean"])
    project.add("load", i=["#clean.o1"], o=[{"path": "out/log", "write": "append"}])
    project.run()
    working, admitted = getattr(LocalPath, look), tmp_path / ".paceline/runs"

    def failing(path):
        if path.name == name and len(list(admitted.glob("*/journal*"))) == 2:
            raise OSError(errno.EIO, "no answer")
        return working(path)

    with monkeypatch.context() as patch:
        patch.setattr(LocalPath, look, failing)
        with pytest.raises(PipelineError, match=f"{name} is unreadable, .* whether load would append"):
            project.run()
    project.run()
    assert project.ran == [] and len(list((tmp_path / "out/log").iterdir())) == 1
