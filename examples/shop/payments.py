"""billing's work on its database."""

import asyncio
import random
from contextlib import nullcontext

from psycopg_pool import AsyncConnectionPool

SCHEMA = "CREATE TABLE payments (id serial PRIMARY KEY, order_id int, cents int, settled bool DEFAULT false)"
OPEN = "INSERT INTO payments (order_id, cents) VALUES (%s, %s) RETURNING id"
SETTLE = "UPDATE payments SET settled = true WHERE id = %s"


def pool(url, config):
    size, timeout = config["pool_size"], config["pool_timeout"]
    options = {"application_name": "billing"}
    return AsyncConnectionPool(url, kwargs=options, min_size=min(size, 15), max_size=size, timeout=timeout, open=False)


async def charge(pool, order, cents, span=nullcontext):
    """Holds its connection while the card is authorised, as too many real services do."""
    async with pool.connection() as db:
        with span(OPEN):
            payment = await (await db.execute(OPEN, (order, cents))).fetchone()
        await asyncio.sleep(random.uniform(0.6, 0.9))
        with span(SETTLE):
            await db.execute(SETTLE, payment)
