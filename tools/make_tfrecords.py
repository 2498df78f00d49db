"""Turns folders of pictures into sharded TFRecords of training patches."""

import sys

from saldl_tf.cli.make_tfrecords import main

if __name__ == "__main__":
    sys.exit(main())
