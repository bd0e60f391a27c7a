"""A study's models: their routes, their keys, and their clients while a run is connected."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import cast

from ...engine.agent import Case, ConversationSize, Use
from ...engine.errors import BadInput, Impasse, unknown
from ...engine.log.events import Lengths, Served, encode
from ...engine.log.journal import Stream
from ...engine.log.reader import Store
from ...engine.log.writer import Log
from ...engine.prompts import Prompts
from ...engine.spending.cap import Traffic
from ...engine.study.settings import Model, Study
from .client import CallFailed, Client
from .config.keys import variables
from .config.local_servers import settings_from_server
from .config.routes import Route
from .conversation import Caller, Conversation
from .estimates import estimate
from .ray_client import Answer, RemoteCall, RemoteClient
from .served import ServedModels
from .throttle import Throttle
from .wire.base import Reply

_SUMMARY_ATTEMPTS = 3


class Models:
    def __init__(self, study: Study, folder: Path) -> None:
        self.routes: dict[str, Route] = {}
        self._called: dict[str, Route] = {}
        """Those that the run may yet call, and so needs keys for."""
        self._clients: dict[str, Client] = {}
        self._study, self._folder = study, folder

    def add(self, name: str, *key: str, is_called: bool = True) -> None:
        """`key` is where the study names the model."""
        models = self._study.models
        if name not in models and "/" not in name:
            error = unknown("model", name, models)
            raise BadInput(f"{error} Otherwise write provider/model or script/NAME.", *key)
        where = ("models", name) if name in models else key
        if name not in self.routes:
            self.routes[name] = Route(self._study.model(name), *where)
        if not is_called:
            return
        route = self._called[name] = self.routes[name]
        if self._study.limits.usd is not None and route.tariff.price() is None:
            raise BadInput(
                f"the price of {route.settings.id} is unknown, so limits.usd cannot be enforced. "
                "Give it a [models.NAME] table with price = { input = ..., output = ... }, in USD "
                "per million tokens.",
                *where,
            )

    def key_problems(self) -> dict[str, BadInput]:
        problems: dict[str, BadInput] = {}
        for name, route in self._called.items():
            try:
                route.credentials(variables(self._folder))
            except BadInput as error:
                problems[name] = error
        return problems

    def check_keys(self) -> None:
        if problems := list(self.key_problems().values()):
            error = BadInput("\n".join(dict.fromkeys(map(str, problems))))
            error.key = problems[0].key
            raise error

    def deprecations(self) -> list[str]:
        retiring = {route.settings.id for route in self._called.values() if route.is_deprecated}
        return [
            f"{model} is deprecated, and may be shut down before the study ends or be gone "
            "already. Choose a current model."
            for model in sorted(retiring)
        ]

    def local(self) -> list[str]:
        return [name for name, route in self._called.items() if route.provider.server]

    async def ask_servers(self) -> dict[str, Model]:
        found = variables(self._folder)
        return {name: await settings_from_server(self.routes[name], found) for name in self.local()}

    def estimate(
        self, model: str, conversations: Mapping[ConversationSize, int], case: Case
    ) -> Use:
        return estimate(self.routes[model], conversations, case)

    @asynccontextmanager
    async def connected(
        self, traffic: Traffic, store: Store, others: Sequence["Models"] = ()
    ) -> AsyncGenerator[None]:
        cells, found = (self, *others), variables(self._folder)
        routes = [route for cell in cells for route in cell._called.values()]
        secrets = {secret for route in routes for secret in route.credentials(found).secrets}
        limits = {route.endpoint: route.settings.concurrency for route in routes}
        # Even if all the others hang, an endpoint keeps half of an even share of the places.
        places, rest = traffic.budget.limit, len(limits) - 1
        spare = max(places // (2 * rest + 2), 1) if rest > 0 else 0
        most = max((places - spare) // max(rest, 1), 1)
        throttles = {at: Throttle(min(limit or most, most)) for at, limit in limits.items()}
        served = ServedModels(event for _, event in store.every(Served))
        lengths = {event.model: event for _, event in store.every(Lengths)}
        traffic.queues += (throttle.waits for throttle in throttles.values())
        async with AsyncExitStack() as stack:
            clients: dict[bytes, Client] = {}
            for cell in cells:
                stack.callback(cell._clients.clear)
                for name, route in cell._called.items():
                    if (same := encode((name, route.settings))) not in clients:
                        throttle = throttles[route.endpoint]
                        known = lengths.get(model := route.settings.id, Lengths(model))
                        clients[same] = Client(
                            route, traffic, throttle, found, secrets, served, known
                        )
                        stack.push_async_callback(clients[same].close)
                    cell._clients[name] = clients[same]
            yield

    def call_through(self, ask: Callable[[RemoteCall], Awaitable[Answer]], capped: bool) -> None:
        """On a Ray worker, in place of `connected`."""
        for name in self._called:
            self._clients[name] = cast(Client, RemoteClient(name, ask, capped))

    async def serve(self, call: RemoteCall, log: Log) -> Answer:
        return await call.perform(self._clients, log)

    def caller(
        self, model: str, stream: Stream, prompts: Prompts, agent: str = "", seat: int = 0
    ) -> Caller:
        return Caller(self.routes[model], self._clients.get(model), stream, prompts, agent, seat)

    async def summarise(
        self, stream: Stream, model: str, prompts: Prompts, request: Sequence[str]
    ) -> str:
        def reject(reply: Reply) -> str | None:
            return None if reply.text.strip() and reply.finish != "refusal" else "empty summary"

        conversation = Conversation(self.caller(model, stream, prompts), "", request)
        for attempt in range(_SUMMARY_ATTEMPTS):
            try:
                return (await conversation.ask(reject, again=attempt > 0)).text.strip()
            except CallFailed as failed:
                if failed.cause != "unusable":
                    raise
        raise Impasse(f"{self.routes[model].settings.id} wrote no summary in three attempts")
