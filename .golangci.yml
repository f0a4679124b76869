version: "2"
run:
  allow-serial-runners: true
linters:
  default: standard
  enable: [depguard, errorlint, gocognit, gocritic, misspell, nilerr, nolintlint, revive, unconvert, usetesting]
  settings:
    gocognit:
      min-complexity: 35
    nolintlint:
      require-explanation: true
      require-specific: true
    # The directions of import that docs/architecture.md lays down.
    depguard:
      rules:
        sdk:
          files: ["${base-path}/sdk/**", "${base-path}/internal/**", "!$test"]
          deny:
            - {pkg: github.com/pipeline/pipeline/core, desc: the SDK stands alone}
            - {pkg: github.com/pipeline/pipeline/plugins, desc: the SDK stands alone}
        core:
          files: ["${base-path}/core/**", "!$test"]
          deny:
            - {pkg: github.com/pipeline/pipeline/plugins, desc: only cmd/pipeline names the built-in plugins}
        plugins:
          files: ["${base-path}/plugins/**", "!$test"]
          deny:
            - {pkg: github.com/pipeline/pipeline/core, desc: plugins have no privileges}
        caffe:
          files: ["${base-path}/plugins/caffe/**", "!$test"]
          deny:
            - &no-onnx {pkg: github.com/pipeline/pipeline/plugins/onnx, desc: plugins do not know each other}
            - &no-pickle {pkg: github.com/pipeline/pipeline/plugins/pickle, desc: plugins do not know each other}
        onnx:
          files: ["${base-path}/plugins/onnx/**", "!$test"]
          deny:
            - &no-caffe {pkg: github.com/pipeline/pipeline/plugins/caffe, desc: plugins do not know each other}
            - *no-pickle
        pickle:
          files: ["${base-path}/plugins/pickle/**", "!$test"]
          deny: [*no-caffe, *no-onnx]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
