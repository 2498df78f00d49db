"""Cards, the catalogue of models, ONNX Runtime and tiled inference."""
