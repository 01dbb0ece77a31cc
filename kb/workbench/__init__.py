"""The HTTP API of a base, and the workbench that runs on it. Needs the extra `serve`."""

from importlib.util import find_spec

from kb.errors import KBError

if not (find_spec("fastapi") and find_spec("uvicorn")):
    raise KBError('serving needs FastAPI and uvicorn: pip install ".[serve]"')

from kb.workbench.app import create_app
from kb.workbench.server import serve

__all__ = ["create_app", "serve"]
