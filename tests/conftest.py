import os
from pathlib import Path

import pytest

from tests.server import Server

NO_DATA = "MANYWAY_TEST_DATA does not name the folder of public data"
# Skips that installing something cannot cure. `public_data` gives the first only if the variable is unset.
ALLOWED_SKIPS = (NO_DATA, "This kernel does not take or does not show time slices.")


def pytest_addoption(parser):
    parser.addoption(
        "--fail-on-skip", action="store_true", help="fail tests that lack a package or a program"
    )


def fail_if_skipped(report, config):
    if config.getoption("--fail-on-skip") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason not in ALLOWED_SKIPS:
            report.outcome, report.longrepr = "failed", f"Skipped under --fail-on-skip: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return fail_if_skipped((yield), collector.config)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data. Once it is named, a missing folder or file fails the test."""
    if not (folder := os.environ.get("MANYWAY_TEST_DATA")):
        pytest.skip(NO_DATA)
    if not Path(folder).is_dir():
        pytest.fail(f"MANYWAY_TEST_DATA names {folder}, which is not a folder.")
    return Path(folder)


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
