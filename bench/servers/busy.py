"""A provider under load: `python -m bench.servers.busy LOAD`, with the fields of `Load` as JSON."""

import asyncio
import json
import sys

from aiohttp import web

from support.busy import BusyProvider, Load

from .control import report_until_dismissed


async def serve(provider: BusyProvider) -> None:
    async def handle(request: web.BaseRequest) -> web.Response:
        status, headers, body = await provider.answer(await request.content.read())
        kind = "application/json"
        return web.Response(status=status, headers=headers, body=body, content_type=kind)

    handler = web.Server(handle, access_log=None)
    server = await asyncio.get_running_loop().create_server(handler, "127.0.0.1", 0, backlog=4096)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    await asyncio.to_thread(report_until_dismissed, url, provider.figures)
    server.close()


if __name__ == "__main__":
    asyncio.run(serve(BusyProvider(Load(**json.loads(sys.argv[1])))))
