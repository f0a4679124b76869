# Writes one model twice for a runtime of opset 13: in float32, and in float16.
version: 1
input: ../examples/models/tinynet.prototxt
stages:
  - decode
  - simplify
  - opset: {version: 13}
  - encode: {path: "../out/deploy/${name}.onnx"}
  - verify
  - float16
  - encode: {path: "../out/deploy/${name}.fp16.onnx"}
  - verify
