import pytest


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The current folder, with a script and an input in it."""
    (tmp_path / "app.py").write_text("")
    (tmp_path / "in.csv").write_text("")
    monkeypatch.chdir(tmp_path)
    return tmp_path
