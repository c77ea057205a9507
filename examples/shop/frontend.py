"""What customers talk to. Its log is an access log."""

import logging

from aiohttp import web

from examples.shop.service import CallError, Service


async def main(folder):
    service = Service("frontend", folder, logging.Formatter())

    async def forward(*call, **options):
        try:
            return web.json_response(await service.call(*call, service.config["timeout"], **options))
        except CallError:
            return web.json_response({"error": "Something went wrong. Please try again."}, status=502)

    async def products(request):
        return await forward("inventory", "GET", "/stock")

    async def order(request):
        return await forward("checkout", "POST", "/checkout", json=await request.json())

    await service.serve([web.get("/products", products), web.post("/order", order)], access_log=service.log)
