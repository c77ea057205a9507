"""The one HTTP port."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web

from inquest.bot.slack.settings import ListenerSettings
from inquest.orchestration.errors import InquestError

MAX_BODY = 4 * 2**20


@asynccontextmanager
async def listening(settings: ListenerSettings, routes: Iterable[web.RouteDef]) -> AsyncIterator[str]:
    """Yields the URL."""
    app = web.Application(client_max_size=MAX_BODY)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except OSError as error:
            where = f"{settings.host}:{settings.port}"
            raise InquestError(f"Can't listen on {where}: {error.strerror}. Change listener.host or .port.") from error
        yield f"http://{settings.host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
