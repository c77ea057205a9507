"""Reserves the goods, then takes the payment. It retries, and complains about every attempt."""

import asyncio
import hashlib
import itertools
import time

from aiohttp import web

from examples.shop.logs import JsonLines
from examples.shop.service import CallError, Service

STEPS = (("inventory", "/reserve"), ("billing", "/charge"))


async def main(folder):
    service = Service("checkout", folder, JsonLines())
    numbers = itertools.count(48_200)

    async def insist(peer, path, order):
        timeout, attempts = service.config[peer]["timeout"], service.config[peer]["attempts"]
        for attempt in range(1, attempts + 1):
            try:
                await service.call(peer, "POST", path, timeout, json=order)
                return
            except CallError as error:
                fields = {"order": order["id"], "attempt": attempt, "error": str(error)}
                service.log.error("upstream request failed", extra={"fields": fields})
                if attempt == attempts:
                    raise

    async def checkout(request):
        order = await request.json() | {"id": next(numbers)}
        about = {"fields": {"order": order["id"]}}
        if service.config["release"] == "2.14.0" and order["coupon"]:
            service.log.warning("coupon has no rule in the new pricing engine, using the old one", extra=about)
        try:
            for peer, path in STEPS:
                await insist(peer, path, order)
        except CallError:
            service.log.error("checkout failed, order abandoned", extra=about)
            return web.json_response({"error": "checkout failed"}, status=500)
        service.log.info("order placed", extra=about)
        return web.json_response({"order": order["id"]})

    async def hog():
        while service.switched("cpu"):
            burn(0.15)
            await asyncio.sleep(0)

    await service.serve([web.post("/checkout", checkout)], tick=hog)


def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        hashlib.pbkdf2_hmac("sha256", b"coupon", b"salt", 1000)
