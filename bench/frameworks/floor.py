# /// script
# requires-python = ">=3.11"
# dependencies = [
#   "aiohttp==3.14.5", "aiosqlite==0.22.1", "anyio==4.17.0", "httpcore==1.0.9", "httpx==0.29.0",
#   "httpx-aiohttp==0.3.0", "httpx2==2.18.4", "msgspec==0.23.0", "pyreqwest==0.15.1",
#   "sniffio==1.3.1", "uvloop==0.24.0",
# ]
# ///
"""Workload W with no framework: pre-encoded messages, one HTTP client, an optional event log."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import functools
import importlib
import ssl
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import aiosqlite
import msgspec
import workload

TRANSPORTS = {
    "httpx": ["httpx", "httpcore", "anyio"],
    "httpx2": ["httpx2", "anyio"],
    "httpx-aiohttp": ["httpx", "httpx-aiohttp", "aiohttp"],
    "httpx-pyreqwest": ["httpx", "pyreqwest"],
    "aiohttp": ["aiohttp"],
}
HEADERS = {"content-type": "application/json", "authorization": f"Bearer {workload.API_KEY}"}
TIMEOUT = 120.0
Post = Callable[[bytes], Awaitable[bytes]]


class Function(msgspec.Struct):
    name: str
    arguments: str


class ToolCall(msgspec.Struct):
    id: str
    type: str
    function: Function


class Message(msgspec.Struct):
    role: str
    content: str
    tool_calls: list[ToolCall]


class Choice(msgspec.Struct):
    message: Message
    finish_reason: str


class Usage(msgspec.Struct):
    prompt_tokens: int
    completion_tokens: int


class Completion(msgspec.Struct):
    choices: list[Choice]
    usage: Usage


class Arguments(msgspec.Struct):
    target: str


encode = msgspec.json.Encoder().encode
decode_completion = msgspec.json.Decoder(Completion).decode
decode_arguments = msgspec.json.Decoder(Arguments).decode

PARAMETERS = {
    "type": "object",
    "properties": {"target": {"type": "string", "description": "What the action applies to."}},
    "required": ["target"],
    "additionalProperties": False,
}
SCHEMAS = [
    {"type": "function", "function": {"name": name, "description": text, "parameters": PARAMETERS}}
    for name, text in workload.TOOLS.items()
]
PREFIX = b'{"model":%s,"tools":%s,"messages":[%s,%s' % (
    encode(workload.MODEL),
    encode(SCHEMAS),
    encode({"role": "system", "content": workload.SYSTEM}),
    encode({"role": "user", "content": workload.OPENING}),
)


class Log:
    """Append-only SQLite log. One writer commits whatever queued up during the last commit."""

    INSERT = "INSERT INTO events (episode, seq, kind, body) VALUES (?, ?, ?, ?)"

    def __init__(self, db: aiosqlite.Connection, group: bool) -> None:
        self.db = db
        self.group = group
        self.rows: list[tuple] = []
        self.waiters: list[asyncio.Future] = []
        self.wake = asyncio.Event()
        self.lock = asyncio.Lock()
        self.commits = 0

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, path: Path, synchronous: str, group: bool):
        async with aiosqlite.connect(path) as db, asyncio.TaskGroup() as tasks:
            await db.executescript(
                f"PRAGMA journal_mode=WAL; PRAGMA synchronous={synchronous};"
                "CREATE TABLE events (id INTEGER PRIMARY KEY, episode INTEGER NOT NULL,"
                " seq INTEGER NOT NULL, kind TEXT NOT NULL, body BLOB NOT NULL,"
                " UNIQUE (episode, seq))"
            )
            log = cls(db, group)
            writer = tasks.create_task(log.write_forever())
            yield log
            writer.cancel()

    def append(self, *row) -> None:
        self.rows.append(row)

    async def committed(self) -> None:
        """Return once everything appended so far is committed."""
        if self.group:
            self.waiters.append(waiter := asyncio.get_running_loop().create_future())
            self.wake.set()
            await waiter
        else:
            rows, self.rows = self.rows, []
            async with self.lock:
                await self.write(rows)

    async def write(self, rows: list[tuple]) -> None:
        await self.db.executemany(self.INSERT, rows)
        await self.db.commit()
        self.commits += 1

    async def write_forever(self) -> None:
        while True:
            await self.wake.wait()
            self.wake.clear()
            rows, waiters, self.rows, self.waiters = self.rows, self.waiters, [], []
            await self.write(rows)
            for waiter in waiters:
                waiter.set_result(None)


async def connect(
    stack: contextlib.AsyncExitStack, args: argparse.Namespace, url: str, size: int, tls
) -> Post:
    """Open one pool of up to `size` connections and return its POST function."""
    if args.transport == "aiohttp":
        import aiohttp

        client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=size), timeout=aiohttp.ClientTimeout(TIMEOUT)
        )
        await stack.enter_async_context(client)

        async def post_aiohttp(body: bytes) -> bytes:
            async with client.post(url, data=body, headers=HEADERS) as reply:
                reply.raise_for_status()
                return await reply.read()

        return post_aiohttp

    httpx = importlib.import_module("httpx2" if args.transport == "httpx2" else "httpx")
    limits = httpx.Limits(max_connections=size, max_keepalive_connections=size, keepalive_expiry=60)
    if args.transport == "httpx-aiohttp":
        from httpx_aiohttp import AiohttpTransport

        transport = AiohttpTransport(verify=tls, limits=limits)
    elif args.transport == "httpx-pyreqwest":
        from pyreqwest.client import ClientBuilder
        from pyreqwest.compatibility.httpx import HttpxTransport

        transport = HttpxTransport(ClientBuilder().no_proxy().build())
    elif args.default_limits:
        transport = httpx.AsyncHTTPTransport(verify=tls)
    else:
        transport = httpx.AsyncHTTPTransport(verify=tls, limits=limits)
    client = httpx.AsyncClient(transport=transport, timeout=TIMEOUT, trust_env=False)
    await stack.enter_async_context(client)
    target, extensions = httpx.URL(url), {"timeout": client.timeout.as_dict()}

    async def post_client(body: bytes) -> bytes:
        reply = await client.post(target, content=body, headers=HEADERS)
        return reply.raise_for_status().content

    async def post_direct(body: bytes) -> bytes:
        request = httpx.Request(
            "POST", target, content=body, headers=HEADERS, extensions=extensions
        )
        reply = await transport.handle_async_request(request)
        try:
            if reply.status_code != 200:
                raise RuntimeError(f"HTTP {reply.status_code}")
            return await reply.aread()
        finally:
            await reply.aclose()

    return post_direct if args.direct else post_client


async def episode(index: int, steps: int, post: Post, log: Log | None, args, end: float) -> None:
    parts = [PREFIX]
    for step in range(steps):
        if time.monotonic() > end:
            break
        body = b"".join((*parts, b"]}"))
        raw = await post(body)
        message = decode_completion(raw).choices[0].message
        if log:
            if args.store_requests:
                log.append(index, 3 * step, "request", body)
            log.append(index, 3 * step + 1, "reply", raw)
            await log.committed()  # the reply is on disk before it is acted on
        call = message.tool_calls[0]
        decode_arguments(call.function.arguments)
        seen = encode({"role": "tool", "tool_call_id": call.id, "content": workload.observation()})
        if log:
            log.append(index, 3 * step + 2, "observation", seen)  # rides on the next commit
        parts.append(b",%s,%s" % (encode(message), seen))
    if log:
        await log.committed()


async def run(args, url: str, store: Path, episodes: int, steps: int) -> dict:
    size = args.pool_size or episodes
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # shared, so that a pool costs no CA loading
    async with contextlib.AsyncExitStack() as stack:
        pools = [
            await connect(stack, args, f"{url}/chat/completions", size, tls)
            for _ in range(0, episodes, size)
        ]
        log = None
        if args.log:
            opener = Log.open(store / "events.db", args.log, not args.commit_each)
            log = await stack.enter_async_context(opener)
        end = time.monotonic() + args.budget
        await asyncio.gather(
            *(episode(i, steps, pools[i // size], log, args, end) for i in range(episodes))
        )
    return {"commits": log.commits} if log else {}


def main() -> None:
    parser = workload.arguments(__doc__, episodes=50)
    add = parser.add_argument
    add("--transport", choices=TRANSPORTS, default="httpx")
    add("--pool-size", type=int, default=0, help="episodes per pool; 0 means one pool for all")
    add("--default-limits", action="store_true", help="keep httpx's own pool limits")
    add("--direct", action="store_true", help="call the httpx transport without AsyncClient")
    add("--uvloop", action="store_true")
    add("--log", choices=["NORMAL", "FULL"], help="keep a log with this PRAGMA synchronous")
    add("--commit-each", action="store_true", help="one commit per reply, no grouping")
    add("--store-requests", action="store_true", help="also log each whole request body")
    add("--budget", type=float, default=60, help="start no new call after this many seconds")
    args = parser.parse_args()
    packages = [*TRANSPORTS[args.transport], "msgspec", "aiosqlite", *["uvloop"] * args.uvloop]
    loop = importlib.import_module("uvloop") if args.uvloop else asyncio
    loop.run(workload.measure(functools.partial(run, args), args, packages))


if __name__ == "__main__":
    main()
