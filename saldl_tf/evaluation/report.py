"""The page of `saldl evaluate --report`."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from saldl_tf.evaluation import figures, markup
from saldl_tf.evaluation.residuals import residual_counts
from saldl_tf.evaluation.scoring import Case, Result, restore_with
from saldl_tf.evaluation.tables import papers_table
from saldl_tf.files.samples import convert
from saldl_tf.runtime.catalogue import AUTO, load_model

_CROPPED_CASES, _CROP, _CONTEXT = 4, 96, 512
_LAYERS = ("base", "structure_map", "detail")


def write_report(path: Path, cases: Sequence[Case], results: Sequence[Result]) -> None:
    best = max(results, key=lambda result: result.mean.psnr)

    def disagreement(case: Case) -> float:
        return float(np.nan_to_num(np.std([min(result.scores[case.name].psnr, 99) for result in results])))

    shown = {
        case.name: _busiest(*case.load(), _CONTEXT)
        for case in sorted(cases, key=disagreement)[::-1][:_CROPPED_CASES]
    }
    name, (_, dots) = next(iter(shown.items()))
    histograms = figures.residual_histograms(residual_counts(case.load() for case in cases))
    parts = [
        markup.section(
            "Scores", "PSNR in dB and SSIM, with no border cropped.", markup.table(papers_table(results))
        ),
        markup.section(
            "Quality against speed",
            "Speed is that of restoring alone, on all cores.",
            markup.chart(figures.quality_against_speed(results), "mean PSNR against speed"),
        ),
        markup.section(
            "Crops",
            "The busiest part of the images on which the models differ most, enlarged twice.",
            *(_crops(name, *pair, results) for name, pair in shown.items()),
        ),
        markup.section(
            "Before and after",
            f"{name} and {best.model}. Drag across the picture.",
            markup.slider(
                markup.picture(dots, "before"), markup.picture(restore_with(best.model, dots), "after")
            ),
        ),
        _layers(dots, results),
        markup.section(
            "Residuals",
            "The additive residual is the original less the halftone. The GCM residual is that, blurred.",
            markup.chart(histograms, "histograms of the two residuals"),
        ),
    ]
    markup.write_page(path, "Inverse halftoning compared", parts)


def _window(picture: np.ndarray, side: int) -> tuple[slice, slice]:
    return markup.busiest_window(
        np.abs(cv2.Laplacian(picture[..., 0].astype(np.float32), -1, ksize=3)), side, side
    )


def _busiest(original: np.ndarray, dots: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    window = _window(original, side)
    return original[window], dots[window]


def _crops(name: str, original: np.ndarray, dots: np.ndarray, results: Sequence[Result]) -> str:
    restored = {
        f"{result.model}, {result.scores[name].psnr:.2f} dB": restore_with(result.model, dots)
        for result in results
    }
    window = _window(original, _CROP)
    return markup.strip(
        {
            caption: pixels[window]
            for caption, pixels in {name: original, "halftone": dots, **restored}.items()
        },
        2,
    )


def _layers(dots: np.ndarray, results: Sequence[Result]) -> str:
    """Those of the model that has the most, or of the shipped SALDL if none has any."""
    names = [result.model for result in results if result.model != AUTO] + ["saldl"]
    models = {name: model for name in names if (model := load_model(name)).card.inputs == {"halftone": 1}}
    name = max(models, key=lambda name: len(set(_LAYERS) & set(models[name].outputs)))
    outputs = (*(layer for layer in _LAYERS if layer in models[name].outputs), "output")
    halftone = convert(np.ascontiguousarray(dots[:352, :352, :1]), np.float32)
    planes = {"halftone": halftone} | dict(
        zip(outputs, models[name].run({"halftone": halftone}, outputs), strict=True)
    )
    signed = ("structure_map", "detail")
    pictures = {
        layer.replace("_", " "): convert(plane + 0.5 * (layer in signed), np.uint8)
        for layer, plane in planes.items()
    }
    return markup.section(
        "Layers", f"From {name}. Signed layers show zero as middle grey.", markup.strip(pictures)
    )
