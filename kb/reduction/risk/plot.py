"""The picture of a sweep, as SVG that needs nothing else: bars of risk over dots of attributes."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from kb.values.attribute import write_value

_INK, _GREY, _FAINT, _BLUE = "#1f2933", "#616e7c", "#e4e7eb", "#2563a8"
_MARGIN, _TOP, _BARS, _ROW, _COLUMN, _LETTER = 20, 88, 170, 24, 76, 8
_LONGEST_NAME = 32


class Bar(NamedTuple):
    level: float
    risk: float | None
    proved: bool
    attributes: Sequence[str]


def plot(bars: Sequence[Bar], attributes: Sequence[str]) -> str:
    """Draw a column for each level, and a row for each of `attributes` that some level uses."""
    used = [name for name in attributes if any(name in bar.attributes for bar in bars)]
    left = 2 * _MARGIN + _LETTER * max(len(_label(name)) for name in ["similarity", *used])
    column = max(_COLUMN, 360 // len(bars))
    xs = [left + column * index + column // 2 for index in range(len(bars))]
    width, axis = left + column * len(bars) + _MARGIN, _TOP + _BARS + 22
    height = axis + _ROW * len(used) + 2 * _MARGIN
    proved = all(bar.proved for bar in bars)
    title = f"{'Least risk' if proved else 'Risk'} by level of similarity"
    remark = "Dots mark the attributes used."
    if not proved:
        remark += " Hollow bars are not proved least."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" fill="{_INK}">',
        f'<title>{title}</title><rect width="{width}" height="{height}" fill="#fff"/>',
        f'<text x="{_MARGIN}" y="30" font-size="17" font-weight="bold">{title}</text>',
        f'<text x="{_MARGIN}" y="50" fill="{_GREY}">{remark}</text>',
        _text(left - 12, _TOP + _BARS // 2, "risk", "end", _GREY),
        *_bars(bars, xs, left, width - _MARGIN),
        _text(left - 12, axis, "similarity", "end", _GREY),
        *(_text(x, axis, write_value(bar.level)) for x, bar in zip(xs, bars, strict=True)),
    ]
    for row, name in enumerate(used, 1):
        y = axis + _ROW * row + 4
        parts += [_rule(left, width - _MARGIN, y, _FAINT), _text(left - 12, y + 4, name, "end")]
        dots = (x for x, bar in zip(xs, bars, strict=True) if name in bar.attributes)
        parts += [f'<circle cx="{x}" cy="{y}" r="6" fill="{_BLUE}"/>' for x in dots]
    return "\n".join([*parts, "</svg>\n"])


def _bars(bars: Sequence[Bar], xs: Sequence[int], left: int, right: int) -> Iterator[str]:
    risks = [bar.risk or 0.0 for bar in bars]
    low, high = min(0, *risks), max(0, *risks)
    scale = _BARS / (high - low or 1)
    zero = _TOP + _BARS + round(low * scale)
    for x, bar, risk in zip(xs, bars, risks, strict=True):
        top = zero - round(max(risk, 0) * scale)
        yield (
            f'<rect x="{x - 20}" y="{top}" width="40" height="{round(abs(risk) * scale)}" '
            f'fill="{_BLUE if bar.proved else "#fff"}" stroke="{_BLUE}" stroke-width="1.5"/>'
        )
        yield _text(x, top - 7, "no time" if bar.risk is None else f"{risk:,.5g}")
    yield _rule(left, right, zero, _GREY)


def _rule(left: int, right: int, y: int, colour: str) -> str:
    return f'<path d="M{left} {y}H{right}" stroke="{colour}"/>'


def _text(x: int, y: int, text: str, anchor: str = "middle", colour: str = _INK) -> str:
    label = escape(_label(text))
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{label}</text>'


def _label(text: str) -> str:
    """Shorten a name, and blank the characters that XML cannot hold."""
    text = text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"
    return "".join(letter if letter.isprintable() else " " for letter in text)
