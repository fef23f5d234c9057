"""A spectrum as its model sees it, with a close-up of each marker. The SVG needs no script, style or font."""

from collections.abc import Iterator, Sequence
from html import escape
from textwrap import wrap
from typing import NamedTuple

import numpy as np

from cdrisk.contracts.arrays import Floats
from cdrisk.contracts.errors import Abstention
from cdrisk.contracts.observations import ChartedSpectrum
from cdrisk.contracts.spectrum_input import SpectrumInput, feature_name
from cdrisk.inputs.spectrum.align import PPM, aligned
from cdrisk.inputs.spectrum.measure import peak_strengths
from cdrisk.inputs.spectrum.trace import Trace, trace_of

WIDTH, MARGIN, CLOSE_UPS = 960, 24, 7
INK, FAINT, LINE, FOUND, WARNING = "#1f2933", "#616e7c", "#1f5fa8", "#b45309", "#b42318"


class Panel(NamedTuple):
    left: float
    top: float
    width: float
    height: float
    low: float
    high: float

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def x(self, mz: Floats | float) -> Floats:
        return self.left + (np.asarray(mz, np.float64) - self.low) * (self.width / (self.high - self.low))


def spectrum_svg(spectrum: ChartedSpectrum, spec: SpectrumInput, title: str = "MALDI-TOF spectrum") -> str:
    return spectra_svg([(spectrum, title)], spec)


def spectra_svg(titled: Sequence[tuple[ChartedSpectrum, str]], spec: SpectrumInput) -> str:
    """Draws the spectra one below another."""
    groups, top = [], 0.0
    for spectrum, title in titled:
        height, parts = _figure(spectrum, spec)
        heading = f'<g font-size="15" font-weight="bold">{_text(MARGIN, 26, title, INK)}</g>'
        groups.append(f'<g transform="translate(0 {top:g})">{heading}{"".join(parts)}</g>')
        top += height
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {top:g}" role="img" '
        'font-family="sans-serif" font-size="12"><title>MALDI-TOF spectrum with marker peaks</title>'
        f'<rect width="{WIDTH}" height="{top:g}" fill="#fff"/>{"".join(groups)}</svg>'
    )


def _figure(spectrum: ChartedSpectrum, spec: SpectrumInput) -> tuple[float, list[str]]:
    """A spectrum that fails quality control is drawn as it came, with the reason and without markers."""
    mz, height = spectrum.mz, spectrum.intensity
    try:
        trace = aligned(spec, trace_of(mz, height))
    except Abstention as abstention:
        lines = wrap(f"No call: {abstention}.", 140)
        whole = Panel(MARGIN, 44 + 16 * len(lines), WIDTH - 2 * MARGIN, 200, mz[0], max(mz[-1], mz[0] + 1))
        notes = [_text(MARGIN, 46 + 16 * n, line, WARNING) for n, line in enumerate(lines)]
        return whole.bottom + 44, [*notes, _curve(whole, mz, height), *_axis(whole, "m/z, raw")]
    whole = Panel(MARGIN, 56, WIDTH - 2 * MARGIN, 200, *spec.mz_range)
    parts = [*_markers(whole, trace, spec), _curve(whole, trace.mz, trace.height)]
    parts += _axis(whole, "m/z, after smoothing, baseline removal and alignment")
    return whole.bottom + (190 if spec.markers else 44), parts


def _markers(whole: Panel, trace: Trace, spec: SpectrumInput) -> Iterator[str]:
    masses = np.sort(spec.markers[:CLOSE_UPS])
    windows = masses * spec.window_ppm * PPM
    # All close-ups share one scale, so that noise does not look like a peak.
    near = (np.abs(trace.mz - masses[:, None]) <= 8 * windows[:, None]).any(axis=0)
    top = trace.height[near].max(initial=0)
    step = (whole.width + 12) / CLOSE_UPS
    is_crowded = np.r_[False, np.diff(whole.x(masses)) < 36, False]
    strengths = peak_strengths(trace, masses, spec.window_ppm)
    for n, (mass, window, strength) in enumerate(zip(masses, windows, strengths, strict=True)):
        colour, x = FOUND if strength else FAINT, float(whole.x(mass))
        yield f'<path d="M{x:.1f} {whole.top}V{whole.bottom}" stroke="{colour}" stroke-dasharray="2 3"/>'
        anchor = ("middle", "start", "end", "")[int(is_crowded[n]) + 2 * is_crowded[n + 1]]
        if anchor:  # Between two near neighbours there is no room for a label.
            yield _text(x, whole.top - 6, f"{mass:.0f}", colour, anchor)
        close = Panel(whole.left + n * step, whole.bottom + 72, step - 12, 84, mass - 8 * window, mass + 8 * window)
        middle = close.left + close.width / 2
        yield _box(close.left, close, close.width, "#f5f7fa")
        yield _box(middle - close.width / 16, close, close.width / 8, "#fde3bf" if strength else "#e4e7eb")
        yield _curve(close, trace.mz, trace.height, top)
        yield _text(middle, close.top - 8, feature_name(mass), INK, "middle")
        yield _text(middle, close.bottom + 18, f"peak, S/N {strength:g}" if strength else "no peak", colour, "middle")


def _curve(panel: Panel, mz: Floats, height: Floats, top: float = 0) -> str:
    """Keeps the lowest and highest point of each half pixel, so that no peak is thinned away."""
    inside = (mz >= panel.low) & (mz <= panel.high)
    x, y = panel.x(mz[inside]), np.maximum(height[inside], 0)
    if not len(x):
        return ""
    y = panel.bottom - y / (max(top, y.max()) or 1) * (panel.height - 4)
    starts = np.unique(np.round(2 * x), return_index=True)[1]
    columns = zip(x[starts], np.maximum.reduceat(y, starts), np.minimum.reduceat(y, starts), strict=True)
    points = " ".join(f"{at:.1f},{low:.1f}" + f" {at:.1f},{high:.1f}" * bool(low > high) for at, low, high in columns)
    return f'<polyline points="{points}" fill="none" stroke="{LINE}" stroke-linejoin="round"/>'


def _axis(panel: Panel, caption: str) -> Iterator[str]:
    span = max(panel.high - panel.low, 1)
    power = 10 ** np.floor(np.log10(span / 4))
    step = next(size * power for size in (1, 2, 5) if span / (size * power) <= 12)
    yield f'<path d="M{panel.left} {panel.bottom}h{panel.width}" stroke="{FAINT}"/>'
    for tick in np.arange(np.ceil(panel.low / step), panel.high // step + 1) * step:
        x = float(panel.x(tick))
        yield f'<path d="M{x:.1f} {panel.bottom}v4" stroke="{FAINT}"/>'
        yield _text(x, panel.bottom + 17, f"{tick:g}", FAINT, "middle")
    yield _text(WIDTH / 2, panel.bottom + 35, caption, FAINT, "middle")


def _box(left: float, panel: Panel, width: float, fill: str) -> str:
    return f'<rect x="{left:.1f}" y="{panel.top}" width="{width:.1f}" height="{panel.height}" fill="{fill}"/>'


def _text(x: float, y: float, words: str, colour: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:g}" fill="{colour}" text-anchor="{anchor}">{_safe(words)}</text>'


def _safe(words: str) -> str:
    """XML has no way to write a control character."""
    return escape("".join(letter if letter.isprintable() else " " for letter in words))
