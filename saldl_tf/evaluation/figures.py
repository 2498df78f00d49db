"""The report's charts, as SVG."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from saldl_tf.evaluation.residuals import LEVELS, spread
from saldl_tf.evaluation.scoring import Result


def quality_against_speed(results: Sequence[Result]) -> bytes:
    figure = Figure((8, 4.5), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="megapixels a second", ylabel="mean PSNR, dB")
    for index, result in enumerate(results):
        marker = "osD^v"[index % 5]
        axes.scatter(result.megapixels_per_second, result.mean.psnr, 60, marker=marker)
    legend = axes.legend(
        axes.collections,
        [result.model for result in results],
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    axes.grid(alpha=0.3)
    return _svg(figure)


def residual_histograms(counts: Mapping[str, np.ndarray]) -> bytes:
    figure = Figure((8, 3.5), layout="constrained")
    axes = figure.add_subplot(xlabel="residual, grey levels", ylabel="share of pixels")
    for name, histogram in counts.items():
        label = f"{name}: standard deviation {spread(histogram):.1f}"
        axes.fill_between(LEVELS, histogram / histogram.sum(), alpha=0.7, step="mid", label=label)
    axes.legend(frameon=False)
    return _svg(figure)


def _svg(figure: Figure) -> bytes:
    figure.savefig(data := io.BytesIO(), format="svg", metadata={"Date": None})
    return data.getvalue()
