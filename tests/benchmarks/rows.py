"""Rows of the table, and how a result is compared with its target."""

# The case, the result and a comparison.
Row = tuple[str, str, str]


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def against(ratio: float, other: str, target: float) -> str:
    return f"{ratio:.2f}x {other} (target {target}x: {verdict(ratio <= target)})"


def megabytes_row(case: str, megabytes: float, target: int) -> Row:
    return case, f"{megabytes:.1f} MB", f"target under {target} MB: {verdict(megabytes < target)}"
