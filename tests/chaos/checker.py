"""Compares what producers had acknowledged with what arrived, from outside the mesh."""

from collections import Counter, defaultdict


def stored_events(host):
    """Every readable event of a stopped node, by log and offset."""
    (logs,) = host.store("dump")
    return {
        (log["id"], event["offset"]): event["body"].encode()
        for log in logs
        if not log["name"].startswith("_") and log["tail"] > log["head"]
        for event in host.store(
            "dump", log["name"], "--tier", log["tier"], "--partition", log["partition"]
        )
    }


class Checker:
    def __init__(self):
        self.forfeited = defaultdict(set)
        self.merged = set()

    def note_damage(self, host, before):
        """What `verify` names must be all that the damage took. Only those events are excused."""
        (report,) = host.store("verify")
        named = {
            (log["id"], offset)
            for log in report["logs"]
            for loss in log["losses"]
            for offset in range(loss["first"], loss["end"])
        }
        after = stored_events(host)
        # A lost purge brings back events that had been passed on.
        assert all(before.get(place, body) == body for place, body in after.items())
        assert before.keys() - after.keys() == named & before.keys()
        lost = {before[place] for place in named & before.keys()}
        # Damage excuses only the places after it, and not for what was known to have passed.
        role = host.name.split("-")[0]
        for place in {"mirror": ["mirror"], "merger": ["merger", "mirror"]}.get(role, []):
            self.forfeited[place] |= lost
        for place in [] if role == "mirror" else ["merger", "mirror", "file"]:
            self.forfeited[place] |= lost - self.merged
        return len(lost)

    def lacking(self, place, acknowledged, arrived):
        return set(acknowledged) - self.forfeited[place] - set(arrived)

    def check(self, place, acknowledged, arrived, once, purged=0):
        """A log on a disk that was full has `purged` its first events, once they were passed on."""
        lacking, where = self.lacking(place, acknowledged, arrived), f"the {place}"
        assert (
            len(lacking) <= purged
        ), f"{where} lacks {len(lacking)} events, such as {min(lacking)}"
        strange = set(arrived) - set(acknowledged)
        assert not strange, f"{where} has {len(strange)} events never sent, such as {min(strange)}"
        repeats = [body for body, count in Counter(arrived).items() if count > 1]
        assert not (once and repeats), f"{where} repeats {len(repeats)}, such as {repeats[0]}"
        assert not once or len(arrived) + purged == len(acknowledged)
        self.merged |= set(arrived)
