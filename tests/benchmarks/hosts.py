"""The launcher's command lines, as it imitates each kind of host."""

import json

from bench import Bench, Command

HOSTS = {
    "newest": ["inbounds"],
    "desktop": ["inbounds", "--max-abi", "6"],
    "restricted": ["inbounds", "--no-namespaces", "--max-abi", "4"],
}

# Here the broker also makes every change to a file in the workspace.
STRICT = "restricted, --strict"
LAUNCHERS = {**HOSTS, STRICT: [*HOSTS["restricted"], "--strict"]}

# The launchers that start a broker.
BROKERED = ["desktop", "restricted", STRICT]


def require_broker(bench: Bench) -> None:
    """A launch falls back where no broker can run, and its figures would then mislead."""
    for name in BROKERED:
        program, *options = LAUNCHERS[name]
        plan = bench.run(Command([program, "plan", "--json", *options, "true"], bench.small))
        if not json.loads(plan.stdout)["host"].get("broker"):
            raise SystemExit(f"{name}: no broker runs on this machine; see `inbounds doctor`")
