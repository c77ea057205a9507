"""The load generator. Customers arrive at random, and no faster or slower when the shop is in trouble."""

import asyncio
import json
import random
from contextlib import suppress

import aiohttp

ORDERS_PER_SECOND = 10
VISITS_PER_SECOND = 4


async def main(folder):
    url = json.loads((folder / "site.json").read_text())["urls"]["frontend"]

    async def request(method, path, **options):
        with suppress(aiohttp.ClientError, TimeoutError):
            async with client.request(method, url + path, **options) as response:
                await response.read()

    def order():
        return request("POST", "/order", json={"cents": random.randrange(500, 20_000), "coupon": random.random() < 0.3})

    async def arrive(rate, act):
        while True:
            await asyncio.sleep(random.expovariate(rate))
            tasks.create_task(act())

    connector, headers = aiohttp.TCPConnector(limit=0), {"User-Agent": "shop-app/5.2"}
    async with aiohttp.ClientSession(connector=connector, headers=headers) as client, asyncio.TaskGroup() as tasks:
        tasks.create_task(arrive(ORDERS_PER_SECOND, order))
        tasks.create_task(arrive(VISITS_PER_SECOND, lambda: request("GET", "/products")))
