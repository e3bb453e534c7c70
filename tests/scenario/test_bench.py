"""The benchmark's arithmetic and verdicts. Nothing is timed here."""

import json
import sys

from harness import ROOT

sys.path.append(str(ROOT / "tests"))
from benchmark import main, report
from benchmark.figures import Figure, Outcome, Series


def test_report_judges_by_the_medians():
    ours = Series("ours", [*range(1, 20), 1000])
    figures = [
        Figure(ours, peer=Series("slow", [21]), max_ratio=0.5),
        Figure(ours, peer=Series("quick", [20]), max_ratio=0.5),
        Figure(ours, peer=Series("absent"), max_ratio=0.5),
        Figure(ours, "MB", max_value=10),
    ]
    outcomes = [Outcome("up", figures, "it broke")]
    described = json.loads(report.as_json({}, outcomes))["rows"][0]["figures"]
    assert [figure["met"] for figure in described] == [True, False, None, False]
    text = report.as_markdown({}, outcomes)
    assert "| ours | 10.5 ms | 19 ms | 20 | slow | 21 ms |  | 1 | 0.5× | ≤ 0.5×: met |" in text
    assert "| absent | not run |" in text and "it broke" in text


def test_every_row_is_described_for_the_help():
    assert all(row.__doc__ for row in main.ROWS.values())
