"""The outcomes of a run, as Markdown or as JSON."""

import json

from .figures import Figure, Outcome, Series

HEADINGS = ["Operation", "Median", "p95", "n", "Against", "Median", "p95", "n", "Ratio", "Target"]
VERDICTS = {True: "met", False: "**missed**", None: "not judged"}


def amount(value: float, unit: str) -> str:
    digits = 0 if abs(value) >= 100 or value == round(value) else 1
    return f"{value:,.{digits}f} {unit}".strip()


def series_cells(series: Series | None, unit: str) -> list[str]:
    if series is None:
        return [""] * 4
    if not series.samples:
        return [series.name, "not run", "", ""]
    p95 = amount(series.p95, unit) if len(series.samples) > 1 else ""
    return [series.name, amount(series.median, unit), p95, str(len(series.samples))]


def target_cell(figure: Figure) -> str:
    if figure.max_value is not None:
        return f"≤ {amount(figure.max_value, figure.unit)}: {VERDICTS[figure.is_met]}"
    if figure.max_ratio is not None:
        return f"≤ {figure.max_ratio:g}×: {VERDICTS[figure.is_met]}"
    return ""


def table_line(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def figure_line(figure: Figure) -> str:
    ratio = "" if figure.ratio is None else f"{figure.ratio:.3g}×"
    sides = series_cells(figure.ours, figure.unit) + series_cells(figure.peer, figure.unit)
    return table_line([*sides, ratio, target_cell(figure)])


def as_markdown(facts: dict[str, str], outcomes: list[Outcome]) -> str:
    lines = [f"- {name.capitalize()}: {value}" for name, value in facts.items()]
    lines += ["", table_line(HEADINGS), "|---" * len(HEADINGS) + "|"]
    lines += [figure_line(figure) for outcome in outcomes for figure in outcome.figures]
    for outcome in outcomes:
        if outcome.failure is not None:
            lines += ["", f"**The row {outcome.row} failed:** {outcome.failure}"]
    return "\n".join(lines)


def describe_series(series: Series | None) -> dict[str, object] | None:
    if series is None or not series.samples:
        return None
    return {
        "name": series.name,
        "median": series.median,
        "p95": series.p95,
        "samples": series.samples,
    }


def describe_figure(figure: Figure) -> dict[str, object]:
    return {
        "unit": figure.unit,
        "ours": describe_series(figure.ours),
        "peer": describe_series(figure.peer),
        "ratio": figure.ratio,
        "max_ratio": figure.max_ratio,
        "max_value": figure.max_value,
        "met": figure.is_met,
    }


def as_json(facts: dict[str, str], outcomes: list[Outcome]) -> str:
    rows = [
        {
            "row": outcome.row,
            "figures": [describe_figure(figure) for figure in outcome.figures],
            "failure": outcome.failure,
            "seconds": round(outcome.seconds),
        }
        for outcome in outcomes
    ]
    return json.dumps({**facts, "rows": rows}, indent=2)
