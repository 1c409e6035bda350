import pytest


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """A folder that only the head has, holding app.py and in.csv, with a shared one beside it."""
    folder = tmp_path / "head"
    for each in (folder, tmp_path / "shared", tmp_path / "worker"):
        each.mkdir()
    (folder / "app.py").write_text("")
    (folder / "in.csv").write_text("a,b\n")
    monkeypatch.chdir(folder)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    return folder
