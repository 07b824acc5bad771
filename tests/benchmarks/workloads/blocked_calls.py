"""Usage: blocked_calls.py BLOCKED ROUNDS

Times connections to a free socket, in turns alone and while BLOCKED threads wait to connect to one
whose queue is full. It prints milliseconds as JSON, and is killed by SIGALRM if a call stalls.
"""

import json
import signal
import socket
import statistics
import sys
import threading
import time

CONNECTIONS_IN_A_ROUND = 20
# The threads get this long to reach their calls.
ARRIVAL_SECONDS = 0.05
STALL_SECONDS = 10


def listen(path: str, backlog: int) -> socket.socket:
    server = socket.socket(socket.AF_UNIX)
    server.bind(path)
    server.listen(backlog)
    return server


def connect(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(path)


def time_connections(free: socket.socket) -> list[float]:
    times = []
    for _ in range(CONNECTIONS_IN_A_ROUND):
        began = time.perf_counter()
        connect("free")
        times.append(1000 * (time.perf_counter() - began))
        free.accept()[0].close()
    return times


def time_beside_blocked(free: socket.socket, full: socket.socket, blocked: int) -> list[float]:
    threads = [threading.Thread(target=connect, args=["full"], daemon=True) for _ in range(blocked)]
    for thread in threads:
        thread.start()
    time.sleep(ARRIVAL_SECONDS)
    times = time_connections(free)
    if not all(thread.is_alive() for thread in threads):
        sys.exit("a connection to the full queue did not wait")
    for _ in threads:
        full.accept()[0].close()
    for thread in threads:
        thread.join()
    return times


def main() -> None:
    blocked, rounds = map(int, sys.argv[1:])
    free = listen("free", backlog=1)
    # Such a queue holds one connection.
    full = listen("full", backlog=0)
    connect("full")

    alone, beside = [], []
    for _ in range(rounds):
        signal.alarm(STALL_SECONDS)
        alone += time_connections(free)
        beside += time_beside_blocked(free, full, blocked)
    medians = {"alone": statistics.median(alone), "beside": statistics.median(beside)}
    print(json.dumps({**medians, "slowest": max(beside)}))


main()
