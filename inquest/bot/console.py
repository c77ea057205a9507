"""Standard output and error, whatever they are: a terminal in any encoding, a pipe, or a pipe that was closed."""

import codecs
import getpass
import io
import os
import re
import sys
from typing import IO

from rich.console import Console, Group, RenderableType
from rich.segment import Segment, Segments

from inquest.bot.report.to_terminal import text

STAND_INS = dict(zip("▁▂▃▄▅▆▇█│·…→×–—’‘“”µ", [*"_.-~=+*#|-", "...", "->", *"x--''\"\"u"], strict=True))


class Screen(Console):
    def on_broken_pipe(self) -> None:
        """The reader has what it wanted, and the work goes on."""
        self.quiet = True
        _discard(self.file)


def prepare_streams() -> None:
    codecs.register_error("stand-in", _stand_in)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="stand-in")


def display(*parts: RenderableType) -> None:
    """Results go to standard output, without the spaces that fill a table's cells."""
    screen = Screen()
    with screen.capture() as rendered:
        screen.print(Group(*parts))
    screen.print(Segments([Segment(re.sub(" +\n", "\n", rendered.get()))]), end="", crop=False)


def say(line: str, style: str = "") -> None:
    """All else goes to standard error, unwrapped."""
    Screen(stderr=True).print(text(line, style), soft_wrap=True)


def emit(document: str) -> None:
    """For a program or a file, so in UTF-8 whatever the locale."""
    try:
        sys.stdout.buffer.write(document.removesuffix("\n").encode(errors="replace") + b"\n")
        sys.stdout.flush()
    except OSError as error:
        _discard(sys.stdout)
        if isinstance(error, BrokenPipeError):
            raise SystemExit from None
        raise


def _discard(stream: IO[str]) -> None:
    """Python flushes it once more on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(STAND_INS.get(character, "?") for character in error.object[error.start : error.end]), error.end


def username() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "terminal"
