import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import kb
from kb.workbench import create_app

LOAN = Path(__file__).parents[2] / "examples" / "loan"


@pytest.fixture(scope="session")
def stored_loan(tmp_path_factory):
    base = kb.KnowledgeBase(tmp_path_factory.mktemp("loan") / "loan.kb")
    base.learn(kb.read_table(LOAN / "history.csv"))
    base.add(LOAN / "loan.rules")
    return base.path


@pytest.fixture
def loan(stored_loan, folder):
    """A base of its own with a learned table (version 1) and written rules (version 2)."""
    return kb.KnowledgeBase(shutil.copy(stored_loan, folder / "loan.kb"))


@pytest.fixture
def connect():
    """Return a client of the application of a base."""
    clients = []

    def connect(path, **options):
        client = TestClient(create_app(path, **options), base_url="http://127.0.0.1:8000")
        clients.append(client.__enter__())
        return client

    yield connect
    for client in clients:
        client.__exit__(None, None, None)


@pytest.fixture
def api(loan, connect):
    return connect(loan.path)
