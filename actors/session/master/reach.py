"""Whether a standalone master takes connections."""

import socket
from urllib.parse import urlsplit

from paceline.dsl.errors import PipelineError

_CONNECT_LIMIT = 10.0


def answering(master: str) -> list[str]:
    """Those of its addresses that do. Raises PipelineError if there is none."""
    refusals = {address: _refusal(address) for address in master.removeprefix("spark://").split(",")}
    if found := [address for address, why in refusals.items() if why is None]:
        return found
    raise PipelineError(
        f"The Spark master at {master} cannot be reached ({'; '.join(set(map(str, refusals.values())))}). "
        "Check that it is up, and that `master` has the address that its web page shows."
    )


def _refusal(address: str) -> str | None:
    parts = urlsplit(f"//{address}")
    try:
        socket.create_connection((parts.hostname, parts.port or 0), _CONNECT_LIMIT).close()
    except OSError as error:
        return error.strerror or str(error)
    return None
