"""The commands, on a local folder and against a server."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from manyway.cli import app
from tests.server import wait_until

ROOT = Path(__file__).parents[1]
CSV = ROOT / "examples" / "penguins.csv"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MANYWAY_")}
    monkeypatch.setattr(os, "environ", environment | {"no_proxy": "*"})
    monkeypatch.chdir(tmp_path)


def run(*words, code=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_the_manual_example_needs_no_server(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for use in "bind", "connect":
        monkeypatch.setattr(socket.socket, use, lambda *_: pytest.fail("the network was used"))
    [script] = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "cli.md").read_text(), re.DOTALL)
    printed = {}
    for _, command, *rest in map(shlex.split, script.splitlines()):
        printed[command] = run(command, *rest).stdout
        monkeypatch.setattr("manyway.jobs.pool.Pool.start", lambda _: pytest.fail("workers were started"))
    assert "Trained penguins@1" in printed["train"]
    assert json.loads(printed["metrics"])["accuracy"] > 0.95
    assert len(Path("scored.csv").read_text().splitlines()) == len(CSV.read_text().splitlines())
    assert "copy@1" in printed["models"]
    assert "succeeded" in printed["jobs"]


def test_labels_stay_text(server):
    os.environ["MANYWAY_URL"] = server.url
    Path("odd.csv").write_text(
        "x,y\n" + "".join(f"{n % 3},[/red]a\n{n % 3 + 50},b\x1b[2Jc\n" for n in range(15))
    )
    trained = run("train", "odd.csv", "--target", "y", "--strategy", "softmax", "--name", "odd")
    for result in trained, run("predict", "odd", "odd.csv"):
        assert "[/red]a" in result.stdout
        assert r"b\x1b[2Jc" in result.stdout
        assert "\x1b" not in result.output
    assert json.loads(run("predict", "odd", "odd.csv", "--json").stdout)["labels"][1] == "b\x1b[2Jc"


def test_a_blend_shows_its_members(server):
    os.environ["MANYWAY_URL"] = server.url
    members = [{"type": "boosted_trees", "leaves": 4}, "softmax"]
    spec = json.dumps({"strategy": {"type": "blend", "members": members, "weights": [0.75, 0.25]}})
    trained = run("train", CSV, "--target", "species", "--spec", spec, "--name", "blended")
    for result in trained, run("metrics", "blended"):
        assert re.search(r"boosted_trees +0\.750 .*leaves 4", result.stdout)
        assert re.search(r"softmax +0\.250", result.stdout)


def test_a_refusal_keeps_the_output(server):
    Path("out.csv").write_text("old")
    result = run("predict", "absent", CSV, "-o", "out.csv", "--url", server.url, code=1)
    assert "model_not_found" in result.stderr
    assert (result.stdout, Path("out.csv").read_text()) == ("", "old")


def test_a_served_folder_points_to_url(server):
    assert "--url" in run("models", "--data-dir", server.data_dir, code=1).stderr


@pytest.mark.parametrize("wrong", [["absent.csv"], [CSV, "--spec", "[1]"], [CSV, "--read", "sheet"]])
def test_wrong_usage_touches_nothing(wrong, tmp_path):
    run("train", *wrong, code=2)
    assert not list(tmp_path.iterdir())


def test_ctrl_c_cancels_the_job(server):
    slow = {
        "strategy": {"type": "ecoc", "learner": "kernel_svm", "code_length": 5000},
        "validation": {"type": "cross_validation", "folds": 100},
    }
    words = ["train", CSV, "--target", "body_mass_g", "--name", "slow", "--spec", json.dumps(slow)]

    def newest(status):
        jobs = server.client.get("/jobs", params={"status": status}).json()["items"]
        return [job for job in jobs if job["name"] == "slow"]

    command = [sys.executable, "-m", "manyway", *words, "--url", server.url]
    with subprocess.Popen(command, env=os.environ) as process:
        wait_until(lambda: process.poll() is not None or any(job["progress"] for job in newest("running")))
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert len(newest("cancelled")) == 1


def test_help_loads_nothing_heavy():
    code = "import sys, manyway.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numpy", "pyarrow", "httpx", "fastapi", "pydantic"}
