# Converts a folder of Caffe models to simplified ONNX with a free batch size, and verifies each.
version: 1
input: "../examples/models/**/*.prototxt"
exclude: ["../examples/models/**/*solver*"]
schedule: "0 2 * * *"
stages:
  - decode: {batch: N}
  - validate
  - simplify
  - encode: {path: "../out/onnx/${dir}/${name}.onnx"}
  - verify
