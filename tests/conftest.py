from pathlib import Path

import pytest

from tests.server import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for all tests that leave it running."""
    limits = {"max_upload_bytes": 2**20, "max_json_bytes": 2**20}
    with Server(tmp_path_factory.mktemp("server"), workers=1, **limits) as running:
        yield running


@pytest.fixture(scope="session")
def penguins_csv():
    return (Path(__file__).parents[1] / "examples" / "penguins.csv").read_bytes()


@pytest.fixture(scope="session")
def penguins(server, penguins_csv):
    return server.upload(penguins_csv)


@pytest.fixture(scope="session")
def penguin_model(server, penguins):
    return server.train(dataset=penguins, target="species")
