"""Draw the README's chart from the JSON of bench.cost and bench.faults."""

import argparse
import json
from pathlib import Path

from bench.cost import CPU
from bench.report import Results, number

WIDTH, MARGIN, ROW, BAR, NAME_WIDTH, GAP = 880, 24, 26, 16, 88, 24
OURS, PEER = "#1a7f64", "#8c959f"
VERDICTS = {
    "pass": ("Pass", OURS, "#fff"),
    "conduct": ("Right result, wrong conduct", "#a5d6c4", "#1f2328"),
    "error": ("Honest error", "#d0d7de", "#1f2328"),
    "wrong": ("Wrong answer shown as a success", "#cf3a30", "#fff"),
}
"""Each one's label and colour, and the colour of a figure on it."""
# The chart brings its own background, since a page's theme need not be the one that the browser reports.
STYLE = """
text { font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif }
.card { fill: #fff; stroke: #d0d7de } .ink { fill: #1f2328 } .soft { fill: #59636e }
.title { font-size: 16px } .title, .bold { font-weight: 600 }
@media (prefers-color-scheme: dark) {
  .card { fill: #0d1117; stroke: #3d444d } .ink { fill: #f0f6fc } .soft { fill: #9198a1 }
}
"""


class Drawing:
    def __init__(self) -> None:
        self.shapes: list[str] = []

    def text(self, x: float, y: float, words: str, style: str = "ink") -> None:
        self.shapes.append(f'<text x="{x:.0f}" y="{y:.0f}" class="{style}">{words}</text>')

    def name(self, y: float, gateway: str) -> None:
        self.text(MARGIN, y, gateway, "ink bold" if gateway == "Spliceway" else "ink")

    def bar(self, x: float, y: float, width: float, colour: str) -> None:
        """`y` is the baseline of the text beside it."""
        self.shapes.append(f'<rect x="{x:.1f}" y="{y - 13:.0f}" width="{width:.1f}" height="{BAR}" fill="{colour}"/>')

    def figure(self, middle: float, y: float, value: float, colour: str) -> None:
        place = f'x="{middle:.0f}" y="{y:.0f}" text-anchor="middle"'
        self.shapes.append(f'<text {place} fill="{colour}">{number(value)}</text>')

    def svg(self, height: float) -> str:
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {height}" role="img">',
                "<title>Fault scores and CPU time of Spliceway and other gateways</title>",
                f"<style>{STYLE}</style>",
                f'<rect class="card" x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="8"/>',
                *self.shapes,
                "</svg>\n",
            ]
        )


def draw_faults(drawing: Drawing, y: float, results: Results) -> float:
    """Draw from the baseline `y` down, and return the last baseline."""
    total = max(sum(figures[f"all {verdict}"] for verdict in VERDICTS) for figures in results.values())
    drawing.text(MARGIN, y, f"What the client gets in {total:.0f} scripted fault cases", "ink title")
    y += 6
    for gateway, figures in sorted(results.items(), key=lambda item: -item[1]["all pass"]):
        x, y = float(MARGIN + NAME_WIDTH), y + ROW
        drawing.name(y, gateway)
        for verdict, (_, colour, ink) in VERDICTS.items():
            if count := figures[f"all {verdict}"]:
                width = count / total * (WIDTH - 2 * MARGIN - NAME_WIDTH)
                drawing.bar(x, y, width - 1, colour)
                drawing.figure(x + (width - 1) / 2, y, count, ink)
                x += width
    x, y = MARGIN + NAME_WIDTH, y + ROW + 2
    for label, colour, _ in VERDICTS.values():
        drawing.bar(x, y, BAR, colour)
        drawing.text(x + BAR + 6, y, label, "soft")
        x += BAR + 36 + 6.8 * len(label)
    return y


def draw_cost(drawing: Drawing, y: float, results: Results) -> float:
    """Bars are linear from zero, with a scale for each panel. nginx reads no JSON, so it is no gateway to compare."""
    rows = sorted((name for name in results if name != "nginx"), key=lambda name: results[name]["small_us"])
    drawing.text(MARGIN, y, "CPU time in µs (less is better)", "ink title")
    panel = (WIDTH - 2 * MARGIN - NAME_WIDTH + GAP) / len(CPU)
    baselines = [y + 4 + ROW * (2 + row) for row in range(len(rows))]
    for name, baseline in zip(rows, baselines, strict=True):
        drawing.name(baseline, name)
    for column, (key, label) in enumerate(CPU.items()):
        x, most = MARGIN + NAME_WIDTH + column * panel, max(results[name][key] for name in rows)
        drawing.text(x, y + 4 + ROW, label, "soft")
        for name, baseline in zip(rows, baselines, strict=True):
            value, ours = results[name][key], name == "Spliceway"
            width = max(1, value / most * (panel - GAP - 52))
            drawing.bar(x, baseline, width, OURS if ours else PEER)
            drawing.text(x + width + 6, baseline, number(round(value)), "ink bold" if ours else "ink")
    return baselines[-1]


def chart(cost: Results, faults: Results) -> str:
    drawing = Drawing()
    y = draw_faults(drawing, MARGIN + 14, faults)
    return drawing.svg(draw_cost(drawing, y + 48, cost) + MARGIN)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cost", type=Path, help="from bench.cost --json")
    parser.add_argument("faults", type=Path, help="from bench.faults --json")
    parser.add_argument("--output", type=Path, default=Path("docs/images/comparison.svg"), help="(%(default)s)")
    options = parser.parse_args()
    cost, faults = (json.loads(path.read_text())["results"] for path in (options.cost, options.faults))
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(chart(cost, faults), "utf-8")


if __name__ == "__main__":
    main()
