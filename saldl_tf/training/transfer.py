"""Starts a network from the weights of another that has all of its layers."""

from pathlib import Path

import keras


def transfer_weights(path: Path, model: keras.Model) -> None:
    """Each layer takes the weights of its namesake in a `.keras` file.

    A first convolution may lack the last of its namesake's inputs, which are conditioning.

    Raises:
        ValueError: a layer has no namesake of its size.
    """
    source = keras.saving.load_model(path, compile=False)
    for layer in model.layers:
        if layer.weights:
            kernel, *rest = source.get_layer(layer.name).get_weights()
            if layer.name.endswith("_first"):
                kernel = kernel[:, :, : layer.kernel.shape[2]]
            layer.set_weights([kernel, *rest])
