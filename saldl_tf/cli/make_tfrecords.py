"""Turns folders of pictures into sharded TFRecords of halftone, Laplacian and original patches."""

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from pipelines.schema import Patches
from saldl_tf.cli import shell
from saldl_tf.cli.shell import positive
from saldl_tf.errors import look_up
from saldl_tf.training.environment import load_backend

_PATCHES_PER_IMAGE, _VALIDATION_PATCHES = 512, 2048


def main(argv: Sequence[str] | None = None) -> int:
    parser = shell.Parser(prog="make_tfrecords.py", description=__doc__)
    add = parser.add_argument
    add("--images", type=Path, nargs="+", required=True, metavar="DIR", help="folders of pictures")
    add(
        "--validation", type=Path, nargs="+", default=[], metavar="DIR", help="default: a tenth of the images"
    )
    add("--output", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add("--model", default="saldl", help="whose examples to make; the papers' networks all share saldl's")
    add("--patch-size", type=positive(int), help="default: the model's own, 32 for the papers'")
    add(
        "--patches",
        type=positive(int),
        help=f"training patches (default: {_PATCHES_PER_IMAGE} for each image)",
    )
    add("--shards", type=positive(int), default=8, help="training files; at least one for each machine")
    add("--seed", type=shell.seed, default=0)
    parser.set_defaults(command=_make)
    return shell.run(parser, argv)


def _make(flags: Namespace) -> None:
    load_backend()
    from pipelines.writer import check_free, write_records
    from saldl_tf.models.methods import find_method
    from saldl_tf.synthesis.examples import EXAMPLES
    from saldl_tf.training.sampling import ImageSource, Sampler

    check_free(flags.output)
    method = find_method(flags.model)
    size = flags.patch_size or next(iter(method.presets.values())).patch_size
    examples = look_up(EXAMPLES, method.examples, "kind of examples")
    source = ImageSource(flags.images, flags.validation, examples, size, flags.seed)
    count = flags.patches or _PATCHES_PER_IMAGE * len(source.train.pictures)
    held_out = min(count, _VALIDATION_PATCHES)
    settings = source.identity | {
        "examples": method.examples,
        "patch_size": size,
        "patches": count,
        "seed": flags.seed,
    }

    with shell.progress("patches", count + held_out, always=True) as advance:

        def groups(sampler: Sampler, count: int) -> Iterator[Patches]:
            for group in sampler.draw(count, flags.seed):
                yield group
                advance(len(group["halftone"]))

        splits = {"train": groups(source.train, count), "validation": groups(source.held_out, held_out)}
        write_records(flags.output, splits, flags.shards, settings | {"shards": flags.shards})
    shell.say(f"{flags.output}: {count} training and {held_out} validation patches of {size}x{size}")


if __name__ == "__main__":
    sys.exit(main())
