"""Draw the counts of open and fixed findings over time as an SVG step chart."""

import math
from datetime import date
from typing import Any

from muscle_client.dashboard.markup import Html, tag

_WIDTH, _HEIGHT = 920, 240
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 110, 14, 28
_GRID_LINES = 4
_LABEL_HEIGHT = 16


def steps(days: list[dict[str, Any]], today: str) -> Html:
    first = date.fromisoformat(days[0]["day"]).toordinal()
    last = max(date.fromisoformat(name).toordinal() for name in (today, days[-1]["day"]))
    step = _round_step(max(max(day["open"], day["fixed"]) for day in days) / _GRID_LINES)
    right, floor = _WIDTH - _RIGHT, _HEIGHT - _BOTTOM

    def x(day: int) -> float:
        return round(_LEFT + (day - first) / (last + 1 - first) * (right - _LEFT), 1)

    def y(count: int) -> float:
        return round(floor - count / (step * _GRID_LINES) * (floor - _TOP), 1)

    parts = []
    for count in range(0, step * _GRID_LINES + 1, step):
        parts += [tag("line", x1=_LEFT, x2=right, y1=y(count), y2=y(count))]
        parts += [tag("text", f"{count:,}", x=_LEFT - 8, y=y(count) + 4, text_anchor="end")]
    for day in sorted({first + (last - first) * n // 4 for n in range(5)}):
        middle = (x(day) + x(day + 1)) / 2
        parts += [tag("text", date.fromordinal(day), x=middle, y=_HEIGHT - 8, text_anchor="middle")]
    lowest = float(floor + _LABEL_HEIGHT)
    for name in sorted(("open", "fixed"), key=days[-1].__getitem__):
        turns = (f"H{x(date.fromisoformat(d['day']).toordinal())}V{y(d[name])}" for d in days)
        outline = f"M{_LEFT} {y(days[0][name])}{''.join(turns)}H{right}"
        parts += [tag("path", d=outline, class_=name)]
        # The two labels are kept apart where the lines end together.
        lowest = min(y(days[-1][name]), lowest - _LABEL_HEIGHT)
        parts += [tag("text", f"{days[-1][name]:,} {name}", x=right + 8, y=lowest + 4, class_=name)]
    about = f"Findings since {days[0]['day']}: {days[-1]['open']} open, {days[-1]['fixed']} fixed"
    return tag("svg", *parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=about)


def _round_step(least: float) -> int:
    power: int = 10 ** math.floor(math.log10(max(least, 1)))
    return next(power * n for n in (1, 2, 3, 5, 10) if power * n >= least)
