import os

import pytest
from s3_kit import running_s3_server
from storage_kit import DataProject, Folder, OnS3

from paceline.store.outputs import admission


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with running_s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(admission, "PATIENCE", 0.0)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # it matters only when the power fails


@pytest.fixture(params=["folder", "s3"])
def project(request, tmp_path):
    data = OnS3(request.getfixturevalue("s3")) if request.param == "s3" else Folder(tmp_path / "data")
    return DataProject(tmp_path, data)


@pytest.fixture
def s3_project(s3, tmp_path):
    return DataProject(tmp_path, OnS3(s3))
