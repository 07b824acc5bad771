"""Usage: at_once.py COUNT DIRECTORY COMMAND...

Starts the command in each of COUNT numbered directories, all at once, and prints how many
milliseconds passed until the last had ended. It fails unless every one succeeds.
"""

import fcntl
import subprocess
import sys
import time
from pathlib import Path


def main() -> None:
    count, parent, *command = sys.argv[1:]
    gate = Path(parent, "gate")
    wait = ["flock", "--shared", "--close", str(gate)]
    with gate.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        running = [
            subprocess.Popen([*wait, *command], cwd=Path(parent, str(number)))
            for number in range(int(count))
        ]
        began = time.monotonic()
    failed = sum(process.wait() != 0 for process in running)
    print(1000 * (time.monotonic() - began))
    if failed:
        raise SystemExit(f"{failed} of {count} failed")


if __name__ == "__main__":
    main()
