"""This package turns a fitted model into an ONNX graph and a manifest."""
