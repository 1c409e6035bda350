import os

import pytest
from s3_kit import S3Server
from storage_kit import DataProject, OnServer, data_on

from paceline.store.backends.s3.client import Client
from paceline.store.outputs import admission


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(admission, "PATIENCE", 0.0)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # it matters only when the power fails


@pytest.fixture
def s3_in_memory(monkeypatch):
    from s3_memory import MemoryClient

    store = S3Server(port=0)
    store.client = MemoryClient()
    monkeypatch.setattr(Client, "_client", lambda *_: store.client)
    return store


@pytest.fixture(params=["folder", "s3_in_memory", "s3", "hdfs"])
def project(request, tmp_path):
    return DataProject(tmp_path, data_on(request.param, request, tmp_path / "data"))


@pytest.fixture
def s3_project(s3, tmp_path):
    return DataProject(tmp_path, OnServer(s3))
