"""Post-training quantisation: from a Keras model to an ONNX graph whose features are 8-bit integers."""
