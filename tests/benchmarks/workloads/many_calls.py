"""For each number on stdin, makes that many calls that a broker traps, and then prints "done".

Only calls on sockets are counted, because every broker traps those. With `--strict` the changes to
files and the signals are trapped as well.
"""

import os
import socket
import sys
import tempfile
from contextlib import suppress

CLIENTS = 4
# A turn has two servers, their clients and one client that fails. Each makes a socket, and then
# binds or connects it.
CALLS_IN_A_TURN = 2 * (2 * (1 + CLIENTS) + 1)


def talk(address: str) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(address)
        server.listen()
        for _ in range(CLIENTS):
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(address)
                server.accept()[0].close()


def fail_to_connect() -> None:
    with socket.socket(socket.AF_UNIX) as client, suppress(FileNotFoundError):
        client.connect("absent")


def change_a_file() -> None:
    os.close(os.open("new", os.O_WRONLY | os.O_CREAT))
    os.chmod("new", 0o600)
    os.rename("new", "renamed")
    os.unlink("renamed")


def take_a_turn(temporary: str) -> None:
    for path in ("socket", f"{temporary}/socket"):
        talk(path)
        os.unlink(path)
    fail_to_connect()
    change_a_file()
    os.kill(os.getpid(), 0)


with tempfile.TemporaryDirectory() as temporary:
    for line in sys.stdin:
        for _ in range(0, int(line), CALLS_IN_A_TURN):
            take_a_turn(temporary)
        print("done", flush=True)
