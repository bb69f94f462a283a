from pathlib import Path
from typing import Any

import capnp

# A parser of its own, so that a program can load its own copy of the same schemas.
_parser = capnp.SchemaParser()


def _load(name: str) -> Any:
    # They import /capnp/c++.capnp, which comes with pycapnp.
    imports = [str(Path(capnp.__file__).parents[1])]
    return _parser.load(str(Path(__file__).parent / "schemas" / name), imports=imports)


RPC = _load("weir.capnp")
APM = _load("apm.capnp")
