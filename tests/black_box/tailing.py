"""A log file, and a node that tails it."""

import os
import shutil

from harness import pipe, text_of, until


class Tail:
    def __init__(self, node, folder):
        folder.mkdir()
        self.node, self.folder, self.log, self.seen = node, folder, folder / "app.log", 0

    def start(self, pattern="app.log", **options):
        gatherer = {"type": "file", "paths": [str(self.folder / pattern)], "poll_interval": "5ms"}
        self.node.start(pipes={"p": pipe(gatherer | {"flush_after": "never"} | options)})

    def append(self, data, path=None):
        with (path or self.log).open("ab") as file:
            file.write(data if isinstance(data, bytes) else text_of(data))

    def rotate(self, how):
        """Moves the generations up, as logrotate does."""
        for generation in (2, 1):
            if (old := self.folder / f"app.log.{generation}").exists():
                old.rename(self.folder / f"app.log.{generation + 1}")
        if how == "rename":
            self.log.rename(self.folder / "app.log.1")
            self.log.touch()
        else:
            shutil.copy(self.log, self.folder / "app.log.1")
            os.truncate(self.log, 0)

    def expect(self, lines):
        """Exactly these lines come next; a last one shows that no other is on its way."""
        until(lambda: self.node.stored("p") >= self.seen + len(lines))
        assert self.node.consume("p")[self.seen :] == lines
        self.seen += len(lines)

    def expect_no_more(self):
        self.append([b"the end"])
        self.expect([b"the end"])
