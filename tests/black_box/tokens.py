"""What an operator does about tokens."""

from harness import until


def bearer(path):
    return {"Authorization": f"Bearer {path.read_text().strip()}"}


def add_admin_token(monkeypatch, *nodes):
    """Adds a mesh's first token, with which later commands run. Returns its file."""
    path = nodes[0].home / "ops.token"
    nodes[0].shell(f"tokens add default ops {path} --rights admin")
    monkeypatch.setenv("WEIR_TOKEN", path.read_text().strip())
    until(lambda: all(node.get("/metrics", **bearer(path))[0] == 200 for node in nodes))
    return path


def add_tenant(node, name, streams):
    """`streams` may end in quotas. Returns the file of its token."""
    path = node.home / f"{name}.token"
    node.shell(f"tenants add {name} {streams}")
    node.shell(f"tokens add {name} app {path}")
    until(lambda: node.get("/tenant", **bearer(path))[0] == 200)
    return path
