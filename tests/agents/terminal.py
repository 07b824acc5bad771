"""A command on a pseudo-terminal of its own, and the screen that it draws."""

import os
import select
import signal
import subprocess
import termios
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

import pyte
from harness import Word, World

ROWS, COLUMNS = 50, 200


class Terminal:
    """The command starts in the workspace, and is killed at the end of the `with` block."""

    def __init__(self, world: World, argv: Sequence[Word]) -> None:
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (ROWS, COLUMNS))
        self._screen = pyte.Screen(COLUMNS, ROWS)
        self._stream = pyte.ByteStream(self._screen)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *argv],
            cwd=world.workspace,
            env=world.env,
            stdin=slave,
            stdout=slave,
            stderr=slave,
        )
        os.close(slave)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        print(self.screen)
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        os.close(self._master)

    @property
    def screen(self) -> str:
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def read(self, seconds: float) -> None:
        """Draws what arrives for this long, and answers the questions that programs wait on."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0 and select.select([self._master], [], [], left)[
            0
        ]:
            try:
                data = os.read(self._master, 65536)
            except OSError:
                time.sleep(left)
                return
            # pyte raises on a few private sequences, which draw nothing.
            for piece in data.replace(b"\x1b", b"\0\x1b").split(b"\0"):
                with suppress(TypeError):
                    self._stream.feed(piece)
            for question, answer in {b"\x1b[6n": "\x1b[1;1R", b"\x1b[c": "\x1b[?62c"}.items():
                if question in data:
                    self.send(answer)

    def until(self, condition: Callable[[], object], what: str, timeout: float = 120) -> None:
        end = time.monotonic() + timeout
        while True:
            ended = self.process.poll() is not None
            self.read(0.1)
            if condition():
                return
            assert not ended and time.monotonic() < end, f"never saw {what}:\n{self.screen}"

    def expect(self, text: str, timeout: float = 120) -> None:
        self.until(lambda: text in self.screen, repr(text), timeout)

    def send(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def enter(self, line: str) -> None:
        """Types a line. Enter comes after a pause, or it would be taken for part of a paste."""
        self.send(line)
        self.expect(line)
        self.read(0.5)
        self.send("\r")

    def status(self, timeout: float = 60) -> int:
        self.until(lambda: self.process.poll() is not None, "the command end", timeout)
        return self.process.returncode
