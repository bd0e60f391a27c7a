"""Finds or starts a cluster, once the study is known to be able to run on one."""

import os
import sys
from collections.abc import Generator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from ..errors import BadInput
from ..study.factors import cells_of
from ..study.forks import has_person
from ..study.settings import Study

LOCAL = "local"
_OUTWARD = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
# Ray reads these on import. The second keeps it on loopback, and from seeking another address.
_PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0", _OUTWARD: "0"}


def library() -> Any:
    try:
        return import_module("ray")
    except ImportError:
        raise BadInput("Ray is missing. Run `pip install '.[ray]'` in kibitz's clone.") from None


@contextmanager
def joined(study: Study, address: str) -> Generator[None]:
    _refuse_what_is_local(study)
    if "://" in address:
        raise BadInput(f"{address} is not a Ray head's address. Give HOST:PORT, or auto.")
    options: dict[str, object] = {}
    if address == LOCAL:
        if "ray" not in sys.modules:
            os.environ.update(_PRIVATE)
        options = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    ray = library()
    if ray.is_initialized():
        if address not in ("auto", ray.get_runtime_context().gcs_address):
            raise BadInput('this process has already joined a Ray cluster. Pass ray="auto".')
        yield
        return
    if address == LOCAL and os.environ.get(_OUTWARD) != "0":
        raise BadInput(
            "Ray was imported before kibitz could confine it to loopback. Import it later, or "
            'call ray.init() yourself and pass ray="auto".'
        )
    try:
        # What workers print would mix with the results on standard output.
        ray.init(address, logging_level="ERROR", log_to_driver=False, **options)
    except (ConnectionError, ValueError) as error:
        raise BadInput(
            f"no Ray cluster answers at {address}: {error}\nLeave out the address to start one."
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


def _refuse_what_is_local(study: Study) -> None:
    agents = ((c.study, *agent) for c in cells_of(study) for agent in c.study.agents.items())
    for own, label, agent in agents:
        if agent.harness or agent.agent or has_person(own, label):
            who = "a harness" if agent.harness else "your own agent" if agent.agent else "a person"
            raise BadInput(f"{who} cannot play on a Ray worker. Leave out --ray.", "agents", label)
