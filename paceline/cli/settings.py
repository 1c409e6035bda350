"""The flags that override the settings of a pipeline file."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Annotated

import typer

Settings = Mapping[str, object]

_FLAGS: dict[str, object] = {
    "deadline": Annotated[
        str | None,
        typer.Option(
            "--deadline", metavar="WHEN", help="Seconds, 1h30m, 06:00, an ISO timestamp or {day+1d}T06:00."
        ),
    ],
    "timezone": Annotated[
        str | None,
        typer.Option("--timezone", metavar="ZONE", help="The deadline's zone, such as Europe/Paris."),
    ],
    "policy": Annotated[
        str | None, typer.Option("--policy", metavar="NAME", help="best, safe, simple, mixed or fixed:N.")
    ],
    "slots": Annotated[int | None, typer.Option("--slots", help="How many applications may run at once.")],
    "risk": Annotated[
        str | None,
        typer.Option("--risk", metavar="CHANCE", help="The chance of a miss to accept, such as 0.01 or 1%."),
    ],
    "margin": Annotated[
        float | None,
        typer.Option("--margin", help="The fraction added to measured worst times, such as 0.2."),
    ],
    "improve": Annotated[
        bool | None,
        typer.Option(
            "--improve/--no-improve",
            help="Spend spare time on higher levels, or end at the first complete result.",
        ),
    ],
    "on_miss": Annotated[
        str | None,
        typer.Option("--on-miss", metavar="finish|stop", help="What to do if the deadline cannot be met."),
    ],
    "budget": Annotated[float | None, typer.Option("--budget", help="A cost ceiling. Needs a price.")],
    "price_per_hour": Annotated[
        float | None, typer.Option("--price-per-hour", help="What an hour of the cluster costs.")
    ],
    "price_per_executor_hour": Annotated[
        float | None, typer.Option("--price-per-executor-hour", help="What an hour of one executor costs.")
    ],
}


def with_settings(*names: str) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """Gives a command these flags, by default all, and gathers them in its `settings` parameter."""
    flags = [
        inspect.Parameter(
            name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=_FLAGS[name]
        )
        for name in names or _FLAGS
    ]

    def decorate(command: Callable[..., int]) -> Callable[..., int]:
        @functools.wraps(command)
        def gather(**given: object) -> int:
            settings = {flag.name: given.pop(flag.name) for flag in flags}
            return command(settings=settings, **given)

        first, *rest = (
            each for each in inspect.signature(command).parameters.values() if each.name != "settings"
        )
        # Typer reads a command's flags from its signature.
        gather.__signature__ = inspect.Signature([first, *flags, *rest])  # type: ignore[attr-defined]
        return gather

    return decorate
