"""The console and the API reference, in a real browser."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server import Server

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
KEY = "a-key-for-the-console-tests"

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("console"), workers=1, api_key=KEY) as running:
        running.client.headers["Authorization"] = f"Bearer {KEY}"
        yield running


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture
def page(browser, server):
    """Fails its test on a script error, a breach of the policy or a request to another origin."""
    page, faults, addresses = browser.new_page(base_url=server.url), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: addresses.append(request.url.removeprefix("blob:")))
    yield page
    page.close()
    assert not faults
    assert all(address.startswith(f"{server.url}/") for address in addresses)


def give_key(page, key=KEY):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def train(page, file, target, **choices):
    page.goto("/")
    page.get_by_label("Drop a table").set_input_files(file)
    give_key(page)
    for label, value in {"Target": target, **choices}.items():
        page.get_by_label(label, exact=True).select_option(value)
    press(page, "Train")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).press("Enter")


def section(page, name):
    return page.get_by_role("region", name=name, exact=True)


def run_curl(place, folder):
    command = place.locator(".curl pre").text_content()
    assert KEY not in command
    environment = {"PATH": os.environ["PATH"], "MANYWAY_API_KEY": KEY}
    return subprocess.check_output(["sh", "-c", command], cwd=folder, env=environment)


def test_from_a_file_to_predictions(page, server, tmp_path):
    train(page, PENGUINS, "species")
    expect(section(page, "Leaderboard")).to_contain_text("chosen")
    report = server.client.get("/models/penguins/metrics").json()
    expect(page.locator(".figures strong").first).to_have_text(f"{report['accuracy']:.1%}")
    matrix = section(page, "Confusion matrix")
    matrix.get_by_role("application").press("ArrowDown")
    expect(matrix).to_contain_text(f"Chinstrap predicted as Adelie: {report['confusion_matrix'][1][0]} row")

    page.get_by_role("link", name="Models").click()
    page.get_by_role("link", name="penguins@1").click()
    press(page, "Try a row")
    press(page, "Predict")
    expect(page.locator(".answer")).to_have_text("Adelie")

    press(page, "Score a file")
    awkward = shutil.copy(PENGUINS, tmp_path / "it's $HOME; a,b.csv")
    page.get_by_label("Drop a file to score").set_input_files(awkward)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    scored = download.value.path().read_text()
    assert len(scored.splitlines()) == len(PENGUINS.read_text().splitlines())
    run_curl(section(page, "Score a file"), tmp_path)
    assert (tmp_path / "it's $HOME; a,b-scored.csv").read_text() == scored


def test_a_private_column_is_audited(page, server, tmp_path):
    file = shutil.copy(PENGUINS, tmp_path / "hidden.csv")
    train(page, file, "species", **{"Strategy": "softmax", "Private column": "sex"})
    expect(section(page, "Privacy audit")).to_be_visible()
    audit = server.client.get("/models/hidden/metrics").json()["privacy"]
    expect(section(page, "Privacy audit")).to_contain_text(audit["summary"])
    press(page, "Try a row")
    press(page, "Predict")
    expect(page.locator(".answer")).to_have_text("Adelie")


def test_markup_and_quotes_stay_text(page, tmp_path):
    label, column = "<script>alert(1)</script>", "<img src=x> it's $(echo)"
    file = tmp_path / "markup.csv"
    file.write_text(f"y,{column}\n" + "".join(f"{label},{n}.5\n=1+1,{n + 50}.5\n" for n in range(12)))
    train(page, file, "y", Strategy="one_vs_rest")
    expect(section(page, "Scores by class")).to_contain_text(label)
    expect(section(page, "Codebook").locator("canvas")).to_be_visible()
    press(page, "Try a row")
    press(page, "Predict")
    expect(page.locator(".answer")).to_have_text(label)
    assert page.locator("main script, main img").count() == 0
    page.get_by_label(column).fill("60")
    assert json.loads(run_curl(section(page, "Row"), tmp_path))["labels"] == ["=1+1"]


def test_a_job_can_be_cancelled(page, server, tmp_path):
    noise = np.random.default_rng(0).integers(77, size=(20_000, 30))
    np.savez(tmp_path / "noise.npz", X=noise[:, 1:], y=noise[:, 0])
    train(page, tmp_path / "noise.npz", "y")
    expect(page.get_by_text("% done")).to_be_visible()
    press(page, "Cancel")
    expect(page.get_by_text("Training was cancelled.")).to_be_visible()
    assert server.client.get("/jobs").json()["items"][0]["status"] == "cancelled"


def test_a_wrong_key_is_asked_for_again(page):
    page.goto("/#/models")
    give_key(page, "wrong")
    expect(page.get_by_role("dialog")).to_contain_text("refused")
    give_key(page)
    expect(section(page, "Stored models")).to_be_visible()


def test_the_reference_shows_every_operation_without_a_key(page, server):
    policy = page.goto("/docs").headers["content-security-policy"]
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy
    paths = server.client.get("/openapi.json").json()["paths"]
    assert not {"/", "/docs", "/static/{name}"} & set(paths)
    expect(page.locator(".method")).to_have_count(sum(map(len, paths.values())))
    page.get_by_text("/train", exact=True).click()
    page.get_by_role("link", name="TrainRequest").click()
    expect(page.locator("#TrainRequest").get_by_text("time_limit", exact=True)).to_be_visible()


def test_only_the_pages_files_are_served(server):
    assert server.client.get("/static/console.js").headers["content-type"].startswith("text/javascript")
    assert server.client.get("/static/pages.py").json()["code"] == "route_not_found"
