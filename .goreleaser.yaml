# goreleaser release --snapshot --clean builds the archives in dist/.
version: 2
project_name: pipeline
builds:
  - main: ./cmd/pipeline
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    ldflags: ["-s -w -X main.release={{.Version}}"]
    mod_timestamp: "{{.CommitTimestamp}}"
archives:
  - wrap_in_directory: true
    files: [README.md, LICENSE, CHANGELOG.md, docs, configs, examples/models, examples/scheduling]
    format_overrides:
      - {goos: windows, formats: [zip]}
changelog:
  disable: true
