# Converts the example Caffe model to ONNX.
version: 1
input: ../examples/models/tinynet.prototxt
stages:
  - decode
  - validate
  - encode: {path: "../out/${name}.onnx"}
