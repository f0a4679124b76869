# Quantises weights and activations to int8. Real calibration takes some hundred typical inputs.
version: 1
input: ../examples/models/tinynet.prototxt
stages:
  - decode
  - simplify
  - quantize: {calibration: "../examples/models/${name}.inputs*.npz"}
  - encode: {path: "../out/int8/${name}.onnx"}
  - verify: {inputs: "../examples/models/${name}.inputs.npz"}
