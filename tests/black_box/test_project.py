"""What the manual and the build promise."""

import os
import re
import subprocess
import sys

import pytest
from harness import ROOT, WEIR, weir
from trees import PIPES, ask, columns

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=MANUAL):
    pattern = re.compile(f"```{language}\n(.*?)```", re.DOTALL)
    return [block for page in pages for block in pattern.findall(page.read_text())]


def test_every_config_is_valid_and_its_effective_form_means_the_same(tmp_path, monkeypatch):
    for name in ["OPS_TOKEN", "APP_TOKEN", "SECRET_ops", "SECRET_app", "SECRET_token"]:
        monkeypatch.setenv(name, name * 3)
    for name in ["DB_PASSWORD", "SECRET_password"]:
        monkeypatch.setenv(name, "a password")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY", raising=False)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    monkeypatch.setenv("SECRET_webhook", "https://ops.example/scale")
    monkeypatch.chdir(tmp_path)
    for name in ["ops.token", "app.token"]:
        (tmp_path / name).write_text(name * 3)
    configs = [file.read_text() for file in (ROOT / "config/examples").glob("*.yaml")] + blocks(
        "yaml"
    )
    assert len(configs) > 3
    for config in configs:
        (tmp_path / "given.yaml").write_text(config)
        effective = weir("check", tmp_path / "given.yaml", "--effective").stdout
        (tmp_path / "effective.yaml").write_bytes(effective)
        assert weir("check", tmp_path / "effective.yaml", "--effective").stdout == effective


def test_the_reference_is_what_the_binary_prints():
    assert (ROOT / "docs/reference.md").read_bytes() == weir("plugins").stdout


def test_the_demo_runs():
    run = subprocess.run([ROOT / "sim/demo.sh", WEIR], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "The archive has 180000 different lines" in run.stdout


@pytest.mark.parametrize("flags", [[], ["--node"], ["--bus"]])
def test_two_processes_give_one_seed_the_same_trace(flags):
    def trace(seed):
        return subprocess.run(
            [WEIR.with_name("weir-sim"), seed, "--trace", *flags], capture_output=True, check=True
        ).stdout

    assert trace("7") == trace("7") != trace("8")
    assert trace("7").count(b"\n") > 100


def build_example(page, tmp_path):
    (tmp_path / "main.cpp").write_text(blocks("cpp", [ROOT / "docs" / page])[0])
    (tmp_path / "CMakeLists.txt").write_text(blocks("cmake")[0])
    for command in [
        ["--install", ROOT / "build", "--prefix", tmp_path / "prefix"],
        [
            "-S",
            tmp_path,
            "-B",
            tmp_path / "build",
            "-G",
            "Ninja",
            f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix",
        ],
        ["--build", tmp_path / "build"],
    ]:
        subprocess.run(["cmake", *command], check=True)
    return tmp_path / "build/example"


def test_the_manuals_traced_program_shows_in_the_reports(node, tmp_path):
    subprocess.run([build_example("apm.md", tmp_path), node.start(pipes=PIPES).address], check=True)
    node.settled("p/reports", 1)
    (order,) = ask(node, "business", "--user", "ada")
    assert columns(ask(node, "trace", order["trace_id"]), "depth", "type", "status") == [
        (0, "URL", "ok"),
        (1, "Cache", "ok"),
        (1, "Order", "ok"),
        (1, "SQL", "exception"),
        (1, "Exception", "error"),
    ]


def test_the_manuals_program_builds_against_the_installed_client(node, tmp_path):
    program = build_example("clients.md", tmp_path)
    run = subprocess.run(
        [program, node.start().address], capture_output=True, text=True, check=True
    )
    assert run.stdout == "0 order placed\n1 order paid\n"
    assert node.events("orders")[1]["attributes"] == {"user": "ada", "cents": 1250}
    assert node.shell("cursors list orders")[0]["offset"] == 2
    libraries = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    assert "capnp" in libraries and "libcaf" not in libraries and "rocksdb" not in libraries


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("messages/x.hpp", '#include "actors/plugin.hpp"'),
        ("actors/pipe/x.cpp", "#include <rocksdb/db.h>"),
    ],
)
def test_the_include_check_fails_on_a_wrong_way_include(tmp_path, file, line):
    os.makedirs((tmp_path / file).parent)
    (tmp_path / file).write_text(line)
    command = [sys.executable, ROOT / ".ci/check_includes.py", file]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 1
    assert run.stdout.startswith(f"{file}:1: includes")


def test_every_planted_bug_still_fits_the_code():
    patches = sorted((ROOT / "sim/mutants").glob("*.patch"))
    assert len(patches) >= 8
    for patch in patches:
        subprocess.run(["git", "apply", "--check", patch], cwd=ROOT, check=True)
