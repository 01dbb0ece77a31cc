import pytest

from tests.exchange.drools import PROGRAM, drools_server


@pytest.fixture(scope="session")
def drools(need):
    need(PROGRAM, "Drools, as jitexecutor on the PATH")
    with drools_server() as server:
        yield server
