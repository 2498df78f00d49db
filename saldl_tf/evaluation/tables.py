"""Results as rows of text, JSON, CSV and Markdown. Names of files and runs stay text in each."""

import math
import re
from collections.abc import Sequence
from typing import Any

from saldl_tf.evaluation.scoring import Result, Score

Rows = list[list[str]]


def papers_table(results: Sequence[Result]) -> Rows:
    """An image in each row and PSNR / SSIM of a model in each column, then the means and the costs."""

    def cell(score: Score) -> str:
        return f"{score.psnr:.2f} / {score.ssim:.4f}"

    def count(value: int | None) -> str:
        return f"{value:,}" if value else "-"

    return [
        ["PSNR / SSIM", *(result.model for result in results)],
        *([image, *(cell(result.scores[image]) for result in results)] for image in results[0].scores),
        ["mean", *(cell(result.mean) for result in results)],
        ["parameters", *(count(result.parameters) for result in results)],
        ["multiply-adds a pixel", *(count(result.multiply_adds) for result in results)],
        ["MP/s", *(f"{result.megapixels_per_second:.3g}" for result in results)],
    ]


def as_json(results: Sequence[Result]) -> dict[str, Any]:
    """JSON has no infinity, so a perfect PSNR, like an SSIM that cannot be taken, is null."""

    def fields(score: Score) -> dict[str, float | None]:
        return {name: value if math.isfinite(value) else None for name, value in vars(score).items()}

    return {
        result.model: {
            **fields(result.mean),
            "parameters": result.parameters,
            "multiply_adds": result.multiply_adds,
            "megapixels_per_second": result.megapixels_per_second,
            "images": {image: fields(score) for image, score in result.scores.items()},
        }
        for result in results
    }


def as_csv(results: Sequence[Result]) -> list[list[Any]]:
    """One row for each model and image, and one for its `mean`."""

    def text(name: str) -> str:
        return "'" + name if name.startswith(tuple("=+-@\t\r")) else name  # Or a spreadsheet would run it.

    rows: list[list[Any]] = [
        ["model", "image", "psnr", "ssim", "parameters", "multiply_adds", "megapixels_per_second"]
    ]
    for result in results:
        costs = [result.parameters, result.multiply_adds, f"{result.megapixels_per_second:.4g}"]
        for image, score in [*result.scores.items(), ("mean", result.mean)]:
            rows.append([text(result.model), text(image), f"{score.psnr:.4f}", f"{score.ssim:.6f}", *costs])
    return rows


def markdown(rows: Rows) -> str:
    def line(cells: Sequence[str]) -> str:
        escaped = (re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", re.sub(r"\s", " ", cell)) for cell in cells)
        return "| " + " | ".join(escaped) + " |"

    return "\n".join([line(rows[0]), "|---" + "|--:" * (len(rows[0]) - 1) + "|", *map(line, rows[1:])])
