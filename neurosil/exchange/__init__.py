"""Models from and for other tools: ONNX in and out, and live scikit-learn objects. Writes no files."""
