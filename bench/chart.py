"""python3 chart.py OUTPUT_OF_THE_BENCHMARK > CHART.svg: each workload's ratio beside its aim."""

import math
import re
import sys
from xml.sax.saxutils import escape

# The chart brings its own background, so that it reads the same on light and dark pages.
PAPER, INK, FAINT, GRID = "#ffffff", "#1f2328", "#59636e", "#d8dee4"
MET, MISSED = "#54aeff", "#fb8f44"
WIDTH, PLOT_LEFT, PLOT_RIGHT, TOP, ROW = 820, 330, 710, 62, 34
TICKS = [0.5, 1, 2, 5, 10, 20, 50, 100, 200]


def read_workloads(text):
    """(work, peer, aim, ratio) of each workload that has an aim."""
    ratios = dict(re.findall(r"^(\S+) ratio=([\d.]+)$", text, re.MULTILINE))
    headings = re.findall(r"^(\S+): (.+), beside (.+); aim ([\d.]+)$", text, re.MULTILINE)
    unfinished = [name for name, *_ in headings if name not in ratios]
    if unfinished or not headings:
        sys.exit(f"The benchmark's output has no ratio for {', '.join(unfinished) or 'any aim'}.")
    return [(work, peer, float(aim), float(ratios[name])) for name, work, peer, aim in headings]


def label(x, y, words, size=12, color=FAINT, anchor="start"):
    return (f'<text x="{x:.0f}" y="{y}" font-size="{size}" fill="{color}" '
            f'text-anchor="{anchor}">{escape(words)}</text>')


def box(x, y, width, height, color):
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{color}"/>'


def draw(workloads):
    figures = [figure for *_, aim, ratio in workloads for figure in (aim, ratio)]
    low, high = min(TICKS[0], 0.9 * min(figures)), 1.1 * max(figures)
    bottom = TOP + ROW * len(workloads)

    def place(ratio):
        return PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * math.log(ratio / low, high / low)

    yield (f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 34}" '
           f'viewBox="0 0 {WIDTH} {bottom + 34}" font-family="Helvetica, Arial, sans-serif">')
    yield f'<rect width="{WIDTH}" height="{bottom + 34}" rx="8" fill="{PAPER}"/>'
    yield label(16, 28, "How many times less a record costs in Perigee than in its peer", 16, INK)
    yield label(16, 47, "Server CPU, on a logarithmic scale. The black mark is the aim, and orange falls short of it.")
    for tick in (tick for tick in TICKS if tick <= high):
        yield box(place(tick) - 0.5, TOP, 1, bottom - TOP, FAINT if tick == 1 else GRID)
        yield label(place(tick), bottom + 18, f"{tick:g}×", anchor="middle")
    for row, (work, peer, aim, ratio) in enumerate(workloads):
        y = TOP + ROW * row
        yield label(16, y + 15, work, 13, INK)
        yield label(16, y + 28, "beside " + peer, 11)
        left, right = sorted((place(1), place(ratio)))
        yield box(left, y + 9, right - left, 16, MET if ratio >= aim else MISSED)
        yield box(place(aim) - 1.25, y + 5, 2.5, 24, INK)
        yield label(PLOT_RIGHT + 6, y + 22, f"{ratio:#.2g}".rstrip(".") + "×", 13, INK)
        yield label(WIDTH - 10, y + 22, f"aim {aim:g}", 11, anchor="end")
    yield "</svg>"


with open(sys.argv[1], encoding="utf-8") as output:
    print("\n".join(draw(read_workloads(output.read()))))
