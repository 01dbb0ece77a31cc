"""Writing small DMN models."""

from xml.sax.saxutils import escape, quoteattr

NAMESPACES = [
    "http://www.omg.org/spec/DMN/20151101",
    "http://www.omg.org/spec/DMN/20151101/dmn.xsd",
    "http://www.omg.org/spec/DMN/20180521/MODEL/",
    *(
        f"https://www.omg.org/spec/DMN/{day}/MODEL/"
        for day in (20191111, 20211108, 20230324, 20240513)
    ),
]


def tag(element, /, *content, **attributes):
    stated = "".join(f" {key}={quoteattr(value)}" for key, value in attributes.items() if value)
    return f"<{element}{stated}>{''.join(content)}</{element}>"


def text(element, content, **attributes):
    return tag(element, tag("text", escape(content)), **attributes)


def box(logic):
    """Return XML as it is, and anything else as a literal expression."""
    return logic if logic.startswith("<") else text("literalExpression", logic)


def model(*parts, xmlns=NAMESPACES[3], namespace="m"):
    return tag("definitions", *parts, xmlns=xmlns, name="m", namespace=namespace)


def id_of(name):
    return name.replace(" ", "_")


def given(name, type=""):
    return tag("inputData", tag("variable", name=name, typeRef=type), id=id_of(name), name=name)


def decision(name, logic, *, type="", inputs=(), uses=(), calls=()):
    needs = [
        tag(outer, tag(inner, href=each if "#" in each else f"#{id_of(each)}"))
        for outer, inner, names in (
            ("informationRequirement", "requiredInput", inputs),
            ("informationRequirement", "requiredDecision", uses),
            ("knowledgeRequirement", "requiredKnowledge", calls),
        )
        for each in names
    ]
    variable = tag("variable", name=name, typeRef=type)
    return tag("decision", variable, *needs, box(logic), id=id_of(name), name=name)


def knowledge(name, logic, **parameters):
    formal = [tag("formalParameter", name=key, typeRef=type) for key, type in parameters.items()]
    body = tag("encapsulatedLogic", *formal, box(logic))
    return tag(
        "businessKnowledgeModel", tag("variable", name=name), body, id=id_of(name), name=name
    )


def invocation(name, **arguments):
    bound = [tag("binding", tag("parameter", name=k), box(v)) for k, v in arguments.items()]
    return tag("invocation", box(name), *bound)


def context(result="", **entries):
    named = [tag("contextEntry", tag("variable", name=k), box(v)) for k, v in entries.items()]
    return tag("context", *named, tag("contextEntry", box(result)) if result else "")


def item(name, type="", *, allowed="", many=False, element="itemDefinition", **fields):
    parts = [item(key, each, element="itemComponent") for key, each in fields.items()]
    own = tag("typeRef", type) if type else ""
    limit = text("allowedValues", allowed) if allowed else ""
    return tag(element, own, limit, *parts, name=name, isCollection="true" if many else "")


def output(name="", *, values="", default="", type=""):
    listed = text("outputValues", values) if values else ""
    fallback = text("defaultOutputEntry", default) if default else ""
    return tag("output", listed, fallback, name=name, typeRef=type)


def table(*rows, inputs=("a",), policy="UNIQUE", outputs=None, values="", type="", ids="r"):
    """Write a decision table. Each row is its cells, joined by |."""
    limit = text("inputValues", values) if values else ""
    columns = [tag("input", text("inputExpression", each, typeRef=type), limit) for each in inputs]
    rules = [
        tag(
            "rule",
            *(
                text("inputEntry" if index < len(inputs) else "outputEntry", cell)
                for index, cell in enumerate(row.split("|"))
            ),
            id=ids and f"{ids}{number}",
        )
        for number, row in enumerate(rows, 1)
    ]
    name, _, aggregation = policy.partition("+")
    parts = (*columns, *(outputs or [output()]), *rules)
    return tag("decisionTable", *parts, hitPolicy=name, aggregation=aggregation)
