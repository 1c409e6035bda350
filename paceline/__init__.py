"""Runs a graph of Spark applications and finishes it by a deadline, at the highest quality that fits."""

TYPE_CHECKING = False  # `typing` is slow to import, and some of Paceline's processes last milliseconds
if TYPE_CHECKING:
    from paceline.api.clean import clean
    from paceline.api.planning.plan import simulate
    from paceline.api.result import Result
    from paceline.api.run import backfill, resume, run
    from paceline.dsl.errors import PipelineError
    from paceline.dsl.load import load

__all__ = ["PipelineError", "Result", "backfill", "clean", "load", "resume", "run", "simulate"]

# Imported on first use: every command and every actor imports this package, and most need little of it.
_HOMES = {
    "PipelineError": "paceline.dsl.errors",
    "Result": "paceline.api.result",
    "backfill": "paceline.api.run",
    "clean": "paceline.api.clean",
    "load": "paceline.dsl.load",
    "resume": "paceline.api.run",
    "run": "paceline.api.run",
    "simulate": "paceline.api.planning.plan",
}

if not TYPE_CHECKING:  # A type checker that saw these would accept any misspelt name.

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'paceline' has no attribute {name!r}")
        return getattr(__import__(_HOMES[name], fromlist=[name]), name)

    def __dir__():
        return sorted({*globals(), *__all__})
