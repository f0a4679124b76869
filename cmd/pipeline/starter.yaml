# Run this file with `pipeline run`. `pipeline stages` lists every stage with its options.
# For completion in an editor, run `pipeline schema > pipeline.schema.json` and make this the first line:
#   # yaml-language-server: $schema=pipeline.schema.json
version: 1

# A path, a glob or a list of them, relative to this file. Each match is one job.
input: "models/**/*.prototxt"
# exclude: ["**/*solver*", "**/*train*"]

stages:
  # Reads the caffemodel of the same name. For training snapshots:
  # - decode: {weights: "*_iter_*.caffemodel", pick: latest}
  - decode
  - validate
  - simplify
  # ${name} is the input's name without its extension, and ${dir} its folder below models/.
  - encode: {path: "out/${dir}/${name}.onnx"}
  # Runs the written file and the original on the same inputs. If they differ, nothing is published.
  - verify

# Other options for some inputs, merged by stage name.
# overrides:
#   - match: "models/pnet/**"
#     decode: {input_shapes: {data: [1, 3, height, width]}}

# For `pipeline schedule`: every night at two.
# schedule: "0 2 * * *"
