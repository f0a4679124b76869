# Takes the example Caffe model to a pickle, to ONNX and back to Caffe. Each decode reads the file
# that was just written, and each verify holds that file's results against the original's.
version: 1
input: ../examples/models/tinynet.prototxt
stages:
  - decode
  - validate
  - encode: {path: "../out/round-trip/${name}.npk"}
  - verify
  - decode
  - encode: {path: "../out/round-trip/${name}.onnx"}
  - verify
  - decode
  - encode: {path: "../out/round-trip/${name}.prototxt"}
  - verify
