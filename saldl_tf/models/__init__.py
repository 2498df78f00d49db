"""The networks, as Keras functional models in `keras.ops` alone, and how each is trained."""
