"""What each release has left in `tests/compatibility`, and how its answers are compared."""

from harness import ROOT

RELEASES = sorted((ROOT / "tests/compatibility").glob("[0-9]*"))


def part_like(old, new, passing=()):
    """`new`, less the fields that have been added since `old`, and with its passing values."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {
            key: value if key in passing else part_like(value, new[key], passing)
            for key, value in old.items()
            if key in new
        }
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [part_like(*pair, passing) for pair in zip(old, new, strict=True)]
    return new
