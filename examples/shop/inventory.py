"""Knows the stock. It says little, apart from an error that it has always logged."""

import asyncio
import random

from aiohttp import web

from examples.shop.logs import Logfmt
from examples.shop.service import Service


async def main(folder):
    service = Service("inventory", folder, Logfmt())

    async def stock(request):
        await asyncio.sleep(random.uniform(0.01, 0.03))
        if random.random() < 0.15:
            service.log.error("thumbnail cache connection refused", extra={"fields": {"sku": random.randrange(900)}})
        return web.json_response({"products": 900})

    async def reserve(request):
        order = await request.json()
        await asyncio.sleep(random.uniform(1.4, 3.6) if service.switched("slow") else random.uniform(0.02, 0.05))
        service.log.info("stock reserved", extra={"fields": {"order": order["id"]}})
        return web.json_response({"reserved": True})

    await service.serve([web.get("/stock", stock), web.post("/reserve", reserve)])
