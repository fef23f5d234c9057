"""A fitted model as an ONNX graph and a manifest."""
