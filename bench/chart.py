"""Draws each row's ratio, on a logarithmic axis, with its mark."""

import math
from html import escape

from workbench import Row

LABELS, PER_DECADE, LINE = 560, 130, 22
LEGEND = "The peer over Cubinet. A black line is the mark; red misses it."
LEAST, MOST = 0.1, 1000


def place(ratio: float) -> float:
    return LABELS + PER_DECADE * math.log10(min(max(ratio, LEAST), MOST) / LEAST)


def as_svg(rows: list[Row]) -> str:
    height = LINE * (len(rows) + 2)
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for ratio in [0.1, 1, 10, 100]:
        parts.append(f'<path d="M{place(ratio):.0f} {LINE}V{height - LINE}" stroke="#ccc"/>')
        parts.append(f'<text x="{place(ratio):.0f}" y="15" text-anchor="middle">{ratio}x</text>')
    for number, row in enumerate(rows, 1):
        y, label = LINE * number + 11, escape(f"{row.work} / {row.peer}".replace("`", ""))
        colour = "#c8503c" if row.missed else "#3c78b4"
        end = max(place(1), place(row.ratio), place(row.mark or 1))
        bar = f"M{place(1):.0f} {y}H{place(row.ratio):.1f}"
        parts += [
            f'<text x="{LABELS - 8}" y="{y + 4}" text-anchor="end">{label}</text>',
            f'<path d="{bar}" stroke="{colour}" stroke-width="14"/>',
            f'<text x="{end + 6:.0f}" y="{y + 4}">{row.ratio_text}</text>',
        ]
        if row.mark:
            parts.append(
                f'<path d="M{place(row.mark):.1f} {y - 10}v20" stroke="black" stroke-width="2"/>'
            )
    parts.append(f'<text x="{LABELS}" y="{height - 6}">{LEGEND}</text>')
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{place(MOST) + 50:.0f}" height="{height}"'
    )
    return "\n".join([f'{start} font-family="sans-serif" font-size="12">', *parts, "</svg>\n"])
