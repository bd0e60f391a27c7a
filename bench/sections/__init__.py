"""A section is a module with a one-line docstring and `measure(options) -> list[Row]`.

It may also have `add_options(parser)`.
"""

from . import (
    calls,
    cluster,
    factors,
    games,
    growth,
    latency,
    league,
    log,
    memory,
    nulls,
    protocols,
    reading,
    sandbox,
    study,
    throttle,
    tokens,
    viewer,
)

SECTIONS = {
    "calls": calls,
    "cluster": cluster,
    "factors": factors,
    "games": games,
    "growth": growth,
    "latency": latency,
    "league": league,
    "log": log,
    "memory": memory,
    "nulls": nulls,
    "protocols": protocols,
    "reading": reading,
    "sandbox": sandbox,
    "study": study,
    "throttle": throttle,
    "tokens": tokens,
    "viewer": viewer,
}
