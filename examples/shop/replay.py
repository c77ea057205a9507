"""An experiment: four seconds of the usual charges, with billing's configuration at a git revision.

`python -m examples.shop.replay FOLDER REVISION` works on a scratch database.
"""

import asyncio
import json
import subprocess
import sys
import tomllib
from pathlib import Path

from psycopg_pool import PoolTimeout

from examples.shop import payments
from examples.shop.customers import ORDERS_PER_SECOND

CHARGES = 4 * ORDERS_PER_SECOND


async def replay(url, config):
    async def times_out(number):
        await asyncio.sleep(number / ORDERS_PER_SECOND)
        try:
            await payments.charge(pool, number, 100)
        except PoolTimeout:
            return True
        return False

    async with payments.pool(url, config) as pool:
        await pool.wait()
        return sum(await asyncio.gather(*map(times_out, range(CHARGES))))


if __name__ == "__main__":
    folder, revision = Path(sys.argv[1]), sys.argv[2]
    shown = subprocess.check_output(["git", "-C", folder / "deploy", "show", f"{revision}:config/billing.toml"])
    scratch = json.loads((folder / "site.json").read_text())["scratch"]
    failures = asyncio.run(replay(scratch, tomllib.loads(shown.decode())["database"]))
    print(f"{failures} of {CHARGES} charges got no connection")
