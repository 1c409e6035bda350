"""What every tier shares, and how the tests are dealt out when several workers run them (`-n 3`)."""

import pytest
from cluster_kit import tag_processes
from hadoop_kit import running_hadoop
from s3_kit import running_s3_server

# Tests that need the same server go to the same worker, which starts it once. The shared session has too many
# for one worker. These groups are the longest, so they start first.
_RUNNERS, _SHARED, _S3 = _FIRST = ("shared-session-runners", "shared-session", "s3")


def pytest_configure():
    tag_processes()


def _group(item):
    if "shared_session" in item.fixturenames:
        return _RUNNERS if item.path.parent.name == "runners" else _SHARED
    if item.path.parent.name == "masters":  # there is one network for the test hosts
        return "masters"
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if "hdfs" in (*item.fixturenames, parameters.get("project"), *parameters.get("route", ())):
        return "hdfs"
    if "s3" in item.fixturenames or "s3" in (parameters.get("project"), *parameters.get("route", ())):
        return _S3
    return item.nodeid.partition("::")[0]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))
    items.sort(key=lambda item: _group(item) not in _FIRST)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with running_s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="session")
def hdfs(tmp_path_factory):
    """A name service with two name nodes, of which a client tries the standby first."""
    with running_hadoop(tmp_path_factory.mktemp("hdfs"), name_nodes=2) as hadoop:
        yield hadoop
