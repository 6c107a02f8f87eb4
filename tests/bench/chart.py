"""Draws docs/performance.svg from the first table of docs/performance.md under "## Summary"."""

import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

DOCS = Path(__file__).parents[2] / "docs"
COLOURS = ["#1f6f5c", "#d9a441", "#8a8f98"]
WIDTH, LEFT, TOP, BAR, GAP = 760, 250, 44, 15, 14
DECADES = 4


def read_table():
    """Gives the columns' names, and for each row its label and its figures or None."""
    summary = (DOCS / "performance.md").read_text().partition("## Summary")[2]
    table = re.search(r"(^\|.*\n)+", summary, re.MULTILINE)[0]
    heads, _, *rows = [line.strip("|").split("|") for line in table.splitlines()]

    def figure(cell):
        return (found := re.search(r"\d[\d,.]*", cell)) and found[0]

    return heads[1:], [(label, [figure(cell) for cell in cells]) for label, *cells in rows]


def length_of(milliseconds):
    return math.log10(milliseconds) * (WIDTH - LEFT - 50) / DECADES


def draw(names, rows):
    height = TOP + len(rows) * (len(names) * BAR + GAP) + 20
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {WIDTH} {height}",
                  style="font: 12px sans-serif; fill: #222")

    def box(x, y, width, height, fill):
        sides = {"x": x, "y": y, "width": width, "height": height}
        SubElement(svg, "rect", {name: f"{size:.0f}" for name, size in sides.items()}, fill=fill)

    def text(x, y, words, anchor="start"):
        place = {"x": f"{x:.0f}", "y": f"{y:.0f}", "text-anchor": anchor}
        SubElement(svg, "text", place).text = words.strip().replace("`", "")

    box(0, 0, WIDTH, height, "#fff")
    for decade in range(DECADES + 1):
        x = LEFT + length_of(10**decade)
        box(x, TOP - 6, 1, height - TOP - 16, "#ddd")
        text(x, height - 8, f"{10**decade:,} ms", "middle")
    for number, (name, colour) in enumerate(zip(names, COLOURS)):
        box(LEFT + 150 * number, 12, 12, 12, colour)
        text(LEFT + 150 * number + 18, 22, name)

    y = TOP
    for label, figures in rows:
        text(LEFT - 10, y + len(names) * BAR / 2 + 3, label, "end")
        for figure, colour in zip(figures, COLOURS):
            if figure:
                length = length_of(float(figure.replace(",", "")))
                box(LEFT, y, length, BAR - 2, colour)
                text(LEFT + length + 5, y + BAR - 4, figure)
            y += BAR
        y += GAP
    return svg


if __name__ == "__main__":
    chart = ElementTree(draw(*read_table()))
    indent(chart)
    chart.write(DOCS / "performance.svg")
