import pytest
from init_kit import ScriptProject


@pytest.fixture
def project(tmp_path):
    return ScriptProject(tmp_path)
