"""Requests generated from the OpenAPI file never make the server fail."""

import subprocess
import sys
from pathlib import Path

from tests.server import Server

DOCUMENT = Path(__file__).parents[2] / "openapi" / "openapi.json"
SETTINGS = """
[parameters]
"query.wait" = 0
"""


def test_no_generated_request_gets_a_5xx(tmp_path, penguins_csv):
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    with Server(tmp_path, workers=1) as server:
        dataset = server.upload(penguins_csv)
        for _ in range(3):  # Under the name that the examples use, and some to spare for deletes.
            server.train(dataset=dataset, target="species", name="penguins", strategy="softmax")
        server.wait_until_ready()
        command = [Path(sys.executable).with_name("schemathesis"), "run", DOCUMENT, "--url", server.url]
        options = [
            "--seed=0",
            "--checks=not_a_server_error",
            "--max-examples=25",
            "--phases=examples,fuzzing",
        ]
        run = subprocess.run(
            [*command, *options, "--suppress-health-check=all", "--no-shrink"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert run.returncode == 0, run.stdout[-6000:] + server.log.read_text()[-3000:]
