"""How long `inquest --help` takes beside `import anthropic`: `python -m benchmarks.startup`."""

import statistics
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

RUNS = 7
TARGET = 0.4
COMMANDS = {
    "inquest --help": [Path(sysconfig.get_path("scripts")) / "inquest", "--help"],
    "import anthropic": [sys.executable, "-c", "import anthropic"],
}


def seconds(command):
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def main():
    runs = [[seconds(command) for command in COMMANDS.values()] for _ in range(RUNS)]
    ours, theirs = medians = [statistics.median(times) for times in zip(*runs, strict=True)]
    for name, median in zip(COMMANDS, medians, strict=True):
        print(f"{name}: {median:.3f} s, the median of {RUNS}")
    print(f"ratio: {ours / theirs:.3f} (target: at most {TARGET})")
    return ours / theirs > TARGET


if __name__ == "__main__":
    sys.exit(main())
