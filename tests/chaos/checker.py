"""Compares what producers had acknowledged with what arrived, from outside the mesh."""

from collections import Counter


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
        self.forfeited = set()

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
        self.forfeited |= {before[place] for place in named & before.keys()}
        return len(named & before.keys())

    def lacking(self, acknowledged, arrived):
        return set(acknowledged) - self.forfeited - set(arrived)

    def check(self, where, acknowledged, arrived, once):
        lacking = self.lacking(acknowledged, arrived)
        assert not lacking, f"{where} lacks {len(lacking)} events, such as {min(lacking)}"
        strange = set(arrived) - set(acknowledged)
        assert not strange, f"{where} has {len(strange)} events never sent, such as {min(strange)}"
        repeats = [body for body, count in Counter(arrived).items() if count > 1]
        assert not (once and repeats), f"{where} repeats {len(repeats)}, such as {repeats[0]}"
