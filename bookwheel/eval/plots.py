"""The report's plots, as SVG. Their labels are ours, never a user's text."""

from collections.abc import Mapping, Sequence

from bookwheel.eval.significance import Estimate

_LEFT, _WIDTH, _ROW, _HEIGHT = 80, 280, 28, 130


def bars(title: str, values: Mapping[str, Estimate], top: float, scale: float) -> str:
    """A bar for each row, with a line across its interval."""
    shapes = []
    for n, (name, estimate) in enumerate(values.items()):
        y = _ROW * n + 18
        value, low, high = (_WIDTH * min(1, x / top) for x in (estimate.value, estimate.low, estimate.high))
        shapes += [
            _text(_LEFT - 8, y + 4, name, "end"),
            f'<rect class="{name}" x="{_LEFT}" y="{y - 9}" width="{value:.1f}" height="18"/>',
            f'<path class="line" d="M{_LEFT + low:.1f} {y - 4}v8m0-4H{_LEFT + high:.1f}m0-4v8"/>',
            _text(_LEFT + max(value, high) + 6, y + 4, f"{scale * estimate.value:.1f}", "start"),
        ]
    return _figure(title, shapes, _ROW * len(values) + 8)


def curves(title: str, values: Mapping[str, Sequence[float]]) -> str:
    """A line for each row, over ranks from 1, with shares from 0 to 1."""
    count = max(map(len, values.values()))
    xs, shapes = [40 + _WIDTH * n / max(1, count - 1) for n in range(count)], []
    for share in (0, 0.5, 1):
        y = 10 + _HEIGHT * (1 - share)
        shapes += [
            f'<path class="grid" d="M40 {y}h{_WIDTH}"/>',
            _text(32, y + 4, f"{100 * share:.0f}", "end"),
        ]
    shapes += [_text(xs[n], _HEIGHT + 28, str(n + 1), "middle") for n in {0, (count - 1) // 2, count - 1}]
    for n, (name, shares) in enumerate(values.items()):
        points = " ".join(f"{x:.1f},{10 + _HEIGHT * (1 - y):.1f}" for x, y in zip(xs, shares, strict=True))
        shapes += [
            f'<polyline class="{name}" points="{points}"/>',
            f'<rect class="{name}" x="{_WIDTH + 52}" y="{20 * n + 12}" width="10" height="10"/>',
            _text(_WIDTH + 67, 20 * n + 21, name, "start"),
        ]
    return _figure(title, shapes, _HEIGHT + 34)


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{text}</text>'


def _figure(title: str, shapes: list[str], height: int) -> str:
    svg = f'<svg viewBox="0 0 420 {height}" role="img" aria-label="{title}">{"".join(shapes)}</svg>'
    return f"<figure><figcaption>{title}</figcaption>{svg}</figure>"
