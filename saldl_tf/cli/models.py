"""List the shipped models."""

from argparse import ArgumentParser, Namespace

from saldl_tf.cli import shell


def add_flags(parser: ArgumentParser) -> None:
    """It has none."""


def run(flags: Namespace) -> None:
    from saldl_tf.runtime.card import CARD, Card
    from saldl_tf.runtime.catalogue import SHIPPED, WEIGHTS

    rows = [["model", "what it is for", "parameters", "multiply-adds a pixel"]]
    for name, description in SHIPPED.items():
        card = Card.load(WEIGHTS / name) if (WEIGHTS / name / CARD).exists() else None
        rows.append(
            [name, description, *([f"{card.parameters:,}", f"{card.multiply_adds:,}"] if card else ["", ""])]
        )
    shell.print_table(rows, text_columns=2)
