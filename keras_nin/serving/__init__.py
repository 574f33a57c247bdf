"""SavedModel for TF Serving, LiteRT and ONNX."""
