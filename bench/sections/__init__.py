"""A section is a module with a one-line docstring and `measure(options) -> list[Row]`.

It may also have `add_options(parser)`.
"""

from . import (
    calls,
    cap,
    cluster,
    factors,
    games,
    growth,
    latency,
    league,
    log,
    memory,
    nulls,
    plan,
    protocols,
    provider,
    provider_sweep,
    reading,
    sandbox,
    study,
    tasks,
    throttle,
    tokens,
    viewer,
)

SECTIONS = {
    "calls": calls,
    "cap": cap,
    "cluster": cluster,
    "factors": factors,
    "games": games,
    "growth": growth,
    "latency": latency,
    "league": league,
    "log": log,
    "memory": memory,
    "nulls": nulls,
    "plan": plan,
    "protocols": protocols,
    "provider": provider,
    "provider-sweep": provider_sweep,
    "reading": reading,
    "sandbox": sandbox,
    "study": study,
    "tasks": tasks,
    "throttle": throttle,
    "tokens": tokens,
    "viewer": viewer,
}
