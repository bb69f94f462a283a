import dataclasses
import json
import sys
import warnings
from typing import Any

from weir._line import Line
from weir._loop import loop
from weir._options import Connection

_ANSWER_TIMEOUT = 90.0


def query(
    report: str, connection: Connection | None = None, **parameters: object
) -> list[dict[str, Any]]:
    """The rows of `weir apm REPORT --json`, with its flags as keywords, and a trace's as `id`.

    What the answer leaves out is a warning. It gives up after 10 seconds, unless `connection` says.
    """
    options = connection or Connection()
    line = Line(
        options
        if options.give_up_after is not None
        else dataclasses.replace(options, give_up_after=10)
    )
    given = [
        {"name": name.replace("_", "-"), "value": str(value)}
        for name, values in parameters.items()
        for value in (values if isinstance(values, list) else [values])
    ]

    async def ask() -> tuple[bytes, str]:
        results = await line.answer((await line.node()).apm(report, given, True), _ANSWER_TIMEOUT)
        return bytes(results.answer), results.warning

    async def run() -> tuple[bytes, str]:
        try:
            return await line.persist(ask)
        finally:
            line.hang_up()

    answer, warning = loop().finish(run)
    if warning:
        # Unlike `warn`, this says it again when the same line gets another partial answer.
        caller = sys._getframe(1)
        warnings.warn_explicit(
            f"weir: {warning}",
            UserWarning,
            caller.f_code.co_filename,
            caller.f_lineno,
            caller.f_globals.get("__name__", "?"),
        )
    rows: list[dict[str, Any]] = json.loads(answer)
    return rows
