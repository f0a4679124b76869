# Converts a model, and holds the result against outputs that were recorded in Caffe itself.
version: 1
input: ../examples/models/tinynet.prototxt
stages:
  - decode
  - encode: {path: "../out/checked/${name}.onnx"}
  - verify:
      inputs: "../examples/models/${name}.inputs.npz"
      expect: "../examples/models/${name}.outputs.npz"
