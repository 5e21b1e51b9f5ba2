import pytest

from tests.services import shared_store


@pytest.fixture(scope="session")
def store():
    with shared_store() as running:
        yield running
