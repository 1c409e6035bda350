"""What one attempt's Python processes have in common, on the driver and on the executors."""

import json
import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

VARIABLE = "PACELINE_WORKSPACE"
_OURS = frozenset({"paceline", "pyspark", "py4j", "ray", "__main__"})


@dataclass(frozen=True)
class Workspace:
    """Differs for every attempt, so Spark gives each its own Python workers."""

    cwd: str
    scratch: str
    log: str
    import_paths: tuple[str, ...]

    @property
    def files(self) -> Path:
        """The attempt's private `SparkFiles` folder."""
        return Path(self.scratch, "files")

    @property
    def lease(self) -> Path:
        return lease_in(self.scratch)

    def encode(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_environment(cls) -> "Workspace":
        fields = json.loads(os.environ[VARIABLE])
        return cls(**{**fields, "import_paths": tuple(fields["import_paths"])})

    def adopt(self) -> None:
        """Gives this process the attempt's modules and added files."""
        from pyspark.files import SparkFiles

        first, *others = self.import_paths
        sys.path[:0] = [first, str(self.files), *others]
        SparkFiles.getRootDirectory = classmethod(lambda _: str(self.files))  # type: ignore[assignment]
        self._forget_shadowed_modules()

    def _forget_shadowed_modules(self) -> None:
        """A user's `filelock.py` must win over the library that Ray happened to import first."""
        local = {
            entry.stem
            for folder in map(Path, self.import_paths)
            for entry in (*folder.glob("*.py"), *(init.parent for init in folder.glob("*/__init__.py")))
        }
        shadowed = local - _OURS - sys.stdlib_module_names
        for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
            del sys.modules[name]


def lease_in(scratch: str) -> Path:
    """A file that exists for as long as the attempt may run tasks."""
    return Path(scratch, "lease")
