"""The README's curl lines, run as they stand against a real server."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.server import Server

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text(encoding="utf-8")


def split_json(text):
    """curl prints replies with nothing between them."""
    while text := text.lstrip():
        reply, end = json.JSONDecoder().raw_decode(text)
        yield reply
        text = text[end:]


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_curl_lines_lead_to_the_promised_prediction(tmp_path):
    [script] = [block for block in re.findall(r"```sh\n(.*?)```", README, re.DOTALL) if "curl" in block]
    with Server(tmp_path, workers=1) as server:
        output = subprocess.check_output(
            ["sh", "-e", "-c", script.replace("localhost:8000", server.url)],
            cwd=ROOT,
            env=os.environ | {"no_proxy": "*"},
            encoding="utf-8",
            timeout=300,
        )
        [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "serving.md").read_text(), re.DOTALL)
        exec(example.replace("localhost:8000", server.url.removeprefix("http://")), names := {})

    assert names["label"] == "Gentoo"
    job, prediction, metrics = split_json(output)
    assert job["status"] == "succeeded"
    assert f'`"labels": {json.dumps(prediction["labels"])}`' in README
    assert sum(prediction["probabilities"][0]) == pytest.approx(1, abs=1e-5)
    assert metrics["source"] != "training"
    assert metrics["accuracy"] > 0.95
