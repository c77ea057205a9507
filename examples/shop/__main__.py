"""Runs one service, or the customers: `python -m examples.shop NAME FOLDER`."""

import asyncio
import importlib
import sys
from pathlib import Path

name, folder = sys.argv[1:]
asyncio.run(importlib.import_module(f"examples.shop.{name}").main(Path(folder)))
