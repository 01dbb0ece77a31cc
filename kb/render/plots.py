"""Plots of learned rules as SVG: ROC, calibration, quality against size, points by attribute."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, tostring

from kb.errors import OptionError
from kb.render.elements import ACCENT, INK, SOFT_INK, picture, tag
from kb.rules.induction.figures import Evaluation, count_terms
from kb.rules.induction.held_out import Size
from kb.rules.model.ruleset import RuleSet
from kb.runtime.files import PathLike, replacing

_WIDTH, _HEIGHT = 340, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 322, 34, 254
_GRID = "#d0d5dd"
_MAX_BARS, _MAX_LETTERS = 12, 20

Point = tuple[float, float]


class Axis(NamedTuple):
    """An axis from its first tick to its last. A `logarithmic` one spreads small numbers out."""

    label: str
    ticks: Sequence[float] = (0, 0.25, 0.5, 0.75, 1)
    logarithmic: bool = False

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 1."""
        scale = math.log1p if self.logarithmic else float
        low, high = scale(self.ticks[0]), scale(self.ticks[-1])
        return (scale(value) - low) / (high - low)


@dataclass(frozen=True, repr=False)
class Figure:
    """Some plots, two to a row. A notebook shows them."""

    plots: Sequence[Element]

    def svg(self) -> str:
        """Return the picture as SVG."""
        groups = (
            tag("g", each, transform=f"translate({index % 2 * _WIDTH} {index // 2 * _HEIGHT})")
            for index, each in enumerate(self.plots)
        )
        width, height = min(2, len(self.plots)) * _WIDTH, math.ceil(len(self.plots) / 2) * _HEIGHT
        return tostring(_canvas(width, height, *groups), encoding="unicode")

    def save(self, path: PathLike) -> None:
        """Write the picture to an SVG file."""
        with replacing(path) as draft:
            draft.write_text(self.svg(), encoding="utf-8")

    def _repr_svg_(self) -> str:
        return self.svg()

    def __repr__(self) -> str:
        return f"<Figure: {'; '.join(each.findtext('title') or '' for each in self.plots)}>"


def plot(result: Evaluation | RuleSet) -> Figure:
    """Draw an evaluation, or learned rules with how they did on held-out rows.

    Args:
        result: What `evaluate` or `induce` returned, or the rules of a base.

    Returns:
        The ROC curve, the calibration, and for scored rules their quality against their size and
        the points of each attribute.

    Raises:
        OptionError: The rules have neither scores nor held-out figures.
    """
    plots = list(rule_plots(result) if isinstance(result, RuleSet) else evaluation_plots(result))
    if not plots:
        raise OptionError("these rules have neither scores nor held-out figures; use evaluate")
    return Figure(plots)


def evaluation_plots(evaluation: Evaluation) -> Iterator[Element]:
    """Yield the plots of an evaluation. That of sizes comes from the learner's own trials."""
    predictions = evaluation.predictions
    if evaluation.auc is not None:
        positive = predictions.rare_class
        yield _roc(predictions.roc(positive), evaluation.labels[positive])
    yield _calibration(evaluation.calibration, evaluation.calibrated_class)
    first = evaluation.rounds[0]
    if len(first.sizes) > 1:
        yield _sizes(first.sizes, first.n_terms, two_classes=len(evaluation.labels) == 2)


def rule_plots(rules: RuleSet) -> Iterator[Element]:
    """Yield the plots of one decision's learned rules; none if there is nothing to draw."""
    if rules.origin is None:
        return
    if rules.origin.decision in rules.scales and rules.conditions:
        yield _points(rules, rules.origin.decision)
    options: Mapping[str, Any] = rules.origin.options
    figures = options.get("held_out", {})
    two_classes = len(rules.classes.get(rules.origin.decision, ())) == 2
    if "roc" in figures:
        yield _roc(figures["roc"], figures["positive"])
    if "calibration" in figures:
        subject = figures["positive"] if two_classes else "the likeliest class"
        yield _calibration(figures["calibration"], subject)
    if len(figures.get("sizes", ())) > 1:
        sizes = [Size(**each) for each in figures["sizes"]]
        yield _sizes(sizes, count_terms(rules), two_classes=two_classes)


def _roc(points: Sequence[Point], positive: str) -> Element:
    x, y = Axis("share of the others flagged"), Axis("share of the class found")
    marks = _line([(0, 0), (1, 1)], x, y, guide=True), _line(points, x, y)
    return _chart(f"ROC curve of {_short(positive)}", x, y, *marks)


def _calibration(bands: Sequence[tuple[float, float, float]], subject: str) -> Element:
    x, y = Axis("probability given"), Axis("share that came true")
    most = max(objects for objects, _, _ in bands)
    dots = (
        _dot((said, seen), x, y, 2 + 5 * math.sqrt(n / most), f"{n:,.0f} objects")
        for n, said, seen in bands
    )
    lines = _line([(0, 0), (1, 1)], x, y, guide=True), _line([b[1:] for b in bands], x, y)
    return _chart(f"Calibration for {_short(subject)}", x, y, *lines, *dots)


def _sizes(sizes: Sequence[Size], chosen: int, *, two_classes: bool) -> Element:
    by_auc = two_classes and all(each.auc is not None for each in sizes)
    points = [(each.terms, (each.auc or 0.0) if by_auc else each.accuracy) for each in sizes]
    largest = max(sizes[-1].terms, chosen)
    ticks = [0, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000]
    ticks = [*(each for each in ticks if each < largest / 1.4), largest]
    if len(ticks) >= 9:  # keep the ends, and every second tick from the last
        ticks = [0, *reversed(ticks[:1:-2])]
    x = Axis("terms (dashed: these rules)", ticks, logarithmic=True)
    low = min(9, math.floor(10 * min(quality for _, quality in points)))
    high = max(low + 1, math.ceil(10 * max(quality for _, quality in points)))
    y = Axis(
        "held-out AUC" if by_auc else "held-out accuracy", [t / 10 for t in range(low, high + 1)]
    )
    marker = _line([(chosen, y.ticks[0]), (chosen, y.ticks[-1])], x, y, guide=True)
    dots = (_dot(each, x, y, 2.5, f"{each[0]} terms: {each[1]:.3f}") for each in points)
    return _chart("Quality against size", x, y, marker, _line(points, x, y), *dots)


def _points(rules: RuleSet, decision: str) -> Element:
    """Draw the points that rules on each attribute hold. Several attributes share a rule's."""
    points: dict[str, float] = defaultdict(float)
    for rule in rules:
        scores = list(rule.conclusion.scores or ())
        if len(scores) < len(rules.classes[decision]):
            scores.append(0.0)
        tested = dict.fromkeys(each.attribute for each in rule.conditions)
        for name in tested:
            points[name] += (max(scores) - min(scores)) / len(tested)
    bars = sorted(points.items(), key=lambda bar: -bar[1])[:_MAX_BARS]
    left, step, longest = 140, min(26, (_HEIGHT - _TOP - 12) / len(bars)), bars[0][1] or 1
    marks: list[Element] = []
    for index, (name, size) in enumerate(bars):
        y, length = _TOP + index * step, size / longest * (_RIGHT - left - 24)
        bar = tag(
            "rect", tag("title", name), x=left, y=y, width=length, height=step - 6, fill=ACCENT
        )
        marks += bar, _text(_short(name), left - 6, y + step / 2 + 1, "end")
        marks.append(_text(f"{size:.3g}", left + length + 4, y + step / 2 + 1, "start"))
    shown = f", the first {_MAX_BARS}" if len(points) > _MAX_BARS else ""
    return _panel(f"Points by attribute{shown}", *marks)


def _chart(title: str, x: Axis, y: Axis, *marks: Element) -> Element:
    frame: list[Element] = []
    for tick in x.ticks:
        at = _position((tick, y.ticks[0]), x, y)[0]
        frame.append(tag("line", x1=at, x2=at, y1=_TOP, y2=_BOTTOM, stroke=_GRID, stroke_width=0.5))
        frame.append(_text(f"{tick:g}", at, _BOTTOM + 15))
    for tick in y.ticks:
        at = _position((x.ticks[0], tick), x, y)[1]
        frame.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=at, y2=at, stroke=_GRID, stroke_width=0.5))
        frame.append(_text(f"{tick:g}", _LEFT - 6, at + 4, "end"))
    upright = tag(
        "g", _text(y.label, 0, 0), transform=f"translate(14 {(_TOP + _BOTTOM) // 2}) rotate(-90)"
    )
    return _panel(
        title, *frame, _text(x.label, (_LEFT + _RIGHT) / 2, _BOTTOM + 33), upright, *marks
    )


def _panel(title: str, *marks: Element) -> Element:
    heading = tag(
        "text",
        title,
        x=_WIDTH / 2,
        y=20,
        text_anchor="middle",
        font_size=13,
        font_weight=600,
        fill=INK,
    )
    return _canvas(_WIDTH, _HEIGHT, tag("title", title), heading, *marks)


def _canvas(width: int, height: int, *children: Element) -> Element:
    paper = tag("rect", width=width, height=height, fill="#ffffff")
    return picture(width, height, paper, *children, font_size=11, role="img", class_="plot")


def _position(point: Point, x: Axis, y: Axis) -> Point:
    across = _LEFT + x.share(point[0]) * (_RIGHT - _LEFT)
    return across, _BOTTOM - y.share(point[1]) * (_BOTTOM - _TOP)


def _line(points: Sequence[Point], x: Axis, y: Axis, *, guide: bool = False) -> Element:
    corners = " ".join("{:.1f},{:.1f}".format(*_position(each, x, y)) for each in points)
    if guide:
        return tag("polyline", points=corners, fill="none", stroke=SOFT_INK, stroke_dasharray="4 3")
    return tag("polyline", points=corners, fill="none", stroke=ACCENT, stroke_width=2)


def _dot(point: Point, x: Axis, y: Axis, radius: float, tip: str) -> Element:
    across, down = _position(point, x, y)
    return tag("circle", tag("title", tip), cx=across, cy=down, r=radius, fill=ACCENT)


def _text(text: str, x: float, y: float, anchor: str = "middle") -> Element:
    return tag("text", text, x=x, y=y, text_anchor=anchor, fill=SOFT_INK)


def _short(name: str) -> str:
    return name if len(name) <= _MAX_LETTERS else f"{name[: _MAX_LETTERS - 1]}…"
