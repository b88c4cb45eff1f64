"""Random ONNX graphs, with ONNX Runtime as their oracle."""
