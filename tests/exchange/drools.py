"""Drools, a real DMN engine, as a private server on the loopback address."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager
from decimal import Decimal
from urllib.request import ProxyHandler, Request, build_opener
from xml.etree import ElementTree

from tests.exchange.dmn_models import decision, given, item, tag

PROGRAM = shutil.which("jitexecutor")


class Drools:
    def __init__(self, port):
        self._address = f"http://127.0.0.1:{port}/jitdmn"
        self._opener = build_opener(ProxyHandler({}))

    def evaluate(self, model, context):
        """Return the value of each input and decision of a model, by name."""
        body = json.dumps({"model": model, "context": context})
        return self._post("", body, "application/json")

    def evaluate_all(self, model, contexts):
        """Return the value of each decision in each context.

        Drools compiles a model anew for each request, so one request answers all. The first
        context also goes the ordinary way, and must give the same.
        """
        results = self.evaluate(_with_loop(model), {**contexts[0], "all cases": contexts})
        answers = results["all answers"]
        assert answers[0].items() <= results.items()
        return answers

    def validate(self, model):
        """Return the validator's warnings and errors."""
        messages = self._post("/validate", model, "application/xml; charset=utf-8")
        return [each["message"] for each in messages if each["severity"] != "INFO"]

    def _post(self, path, body, content_type):
        request = Request(self._address + path, body.encode(), {"Content-Type": content_type})
        with self._opener.open(request, timeout=120) as reply:
            return json.load(reply, parse_float=Decimal)


def _with_loop(model):
    """Add the decision `all answers`, which calls the model as a service for `all cases`."""
    root = ElementTree.fromstring(model)
    inputs, decisions = root.findall("{*}inputData"), root.findall("{*}decision")
    types = {each.get("name"): each.find("{*}variable").get("typeRef") for each in inputs}
    service = tag(
        "decisionService",
        tag("variable", name="whole model"),
        *(tag("outputDecision", href=f"#{each.get('id')}") for each in decisions),
        *(tag("inputData", href=f"#{each.get('id')}") for each in inputs),
        id="whole_model",
        name="whole model",
    )
    loop = f"for c in all cases return whole model({', '.join(f'c.{name}' for name in types)})"
    fields = (item(name, type, element="itemComponent") for name, type in types.items())
    added = [
        tag("itemDefinition", *fields, name="test case"),
        item("test cases", "test case", many=True),
        given("all cases", "test cases"),
        service,
        decision("all answers", loop, inputs=["all cases"], calls=["whole model"]),
    ]
    return model.replace("</definitions>", f"{''.join(added)}</definitions>")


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
