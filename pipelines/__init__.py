"""Training patches as TFRecords: the schema, its writer and the tf.data reader."""
