"""Drools, a real DMN engine, as a private server on the loopback address."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager
from decimal import Decimal
from urllib.request import ProxyHandler, Request, build_opener

PROGRAM = shutil.which("jitexecutor")


class Drools:
    def __init__(self, port):
        self._address = f"http://127.0.0.1:{port}/jitdmn"
        self._opener = build_opener(ProxyHandler({}))

    def evaluate(self, model, context):
        """Return the value of each input and decision of a model, by name."""
        body = json.dumps({"model": model, "context": context})
        return self._post("", body, "application/json")

    def validate(self, model):
        """Return the validator's warnings and errors."""
        messages = self._post("/validate", model, "application/xml; charset=utf-8")
        return [each["message"] for each in messages if each["severity"] != "INFO"]

    def _post(self, path, body, content_type):
        request = Request(self._address + path, body.encode(), {"Content-Type": content_type})
        with self._opener.open(request, timeout=120) as reply:
            return json.load(reply, parse_float=Decimal)


@contextmanager
def drools_server():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [PROGRAM, "-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    # Once it listens it must not write again, as nothing reads the pipe.
    command += ["-Dquarkus.log.level=OFF", '-Dquarkus.log.category."io.quarkus".level=INFO']
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("Listening on" in line for line in server.stdout), "Drools did not start"
            yield Drools(port)
        finally:
            server.kill()
