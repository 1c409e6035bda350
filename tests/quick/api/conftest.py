import json

import pytest

import paceline
from paceline.actors.run import launch
from paceline.controller.messages import Finish


@pytest.fixture
def pipeline_with(tmp_path, monkeypatch):
    """Writes and loads a pipeline of one Spark script, which takes 10 s unless `keys` say otherwise."""
    monkeypatch.delenv("RAY_ADDRESS", raising=False)

    def load(top=None, *, folder=tmp_path, ports=None, **keys):
        folder.mkdir(exist_ok=True)
        (folder / "app.py").write_text("")
        application = {"id": "app", "path": "app.py", "average": 10, "worst": 10, **keys}
        document = {
            "spark-applications": [{key: value for key, value in application.items() if value is not None}],
            "configuration": [{"id": "app", **(ports or {})}],
        }
        (folder / "p.json").write_text(json.dumps(document | (top or {})))
        return paceline.load(folder / "p.json")

    return load


@pytest.fixture
def requests(monkeypatch):
    """What runs would have given to their coordinators, each of which reports success at once."""
    made = []

    def coordinate(request, signals, listener):
        made.append(request)
        return Finish("succeeded", "")

    monkeypatch.setattr(launch, "coordinate", coordinate)
    return made
