package config

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/sdk/diag"
)

const (
	maxFileSize = 16 << 20
	// maxNodes bounds the values in a file once its aliases are followed.
	maxNodes = 2_000_000
	maxDepth = 100
)

func readLimited(path string) ([]byte, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, diag.Errorf("config.missing", "there is no such file").At(diag.Place{File: path}).
			WithHint("`pipeline init` writes a starter file")
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return nil, diag.Errorf("config.missing", "this is a folder, not a pipeline file").At(diag.Place{File: path})
	}
	text, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, diag.Errorf("config.limit", "a pipeline file may have up to %d MiB", maxFileSize>>20).At(diag.Place{File: path})
	}
	return text, err
}

// parseYAML returns the root of the one document in text, with aliases replaced by what they name.
func parseYAML(file string, text []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: 1, Column: 1}
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			budget := maxNodes
			if !followAliases(&root, &budget, maxDepth) {
				return nil, diag.Errorf("config.limit", "the YAML has over %d values or nests over %d deep", maxNodes, maxDepth).
					At(diag.Place{File: file})
			}
			return root, nil
		case err != nil:
			return nil, syntaxError(file, text, err)
		case isNull(document.Content[0]):
		case !isNull(root):
			return nil, diag.Errorf("config.syntax", "a second YAML document starts here").
				At(diag.Place{File: file, Line: document.Line, Column: 1}).WithHint("give each pipeline a file of its own")
		default:
			root = document.Content[0]
		}
	}
}

func followAliases(node **yaml.Node, budget *int, depth int) bool {
	if *budget--; *budget < 0 || depth < 0 {
		return false
	}
	if (*node).Kind == yaml.AliasNode {
		*node = (*node).Alias
	}
	for i := range (*node).Content {
		if !followAliases(&(*node).Content[i], budget, depth-1) {
			return false
		}
	}
	return true
}

func isNull(node *yaml.Node) bool { return node == nil || node.ShortTag() == "!!null" }

// items returns the items of a list. Anything else stands for a list of one.
func items(node *yaml.Node) []*yaml.Node {
	switch {
	case isNull(node):
		return nil
	case node.Kind == yaml.SequenceNode:
		return node.Content
	}
	return []*yaml.Node{node}
}

// slips are the common ways to break a pipeline's YAML. Each pattern's group is the culprit.
var slips = []struct{ pattern, hint string }{
	{`^ *(\t)`, "indent with spaces, not tabs"},
	{"^(```)", "remove the Markdown fence"},
	{`^(?:[^"'#]*[:-]| *)(\x{a0})`, "this is a no-break space; type a plain one"},
	{`:\s+(@)`, `quote a value that starts with @: "@daily"`},
	{`(?:^\s*-\s+|:\s+|[\[,]\s*)(\*[^\w\s]|\*\s*$|\*\w*[./*])`, `quote a value that starts with *: "*.onnx"`},
	{`^[^"'#]*(?:[^$][{\[]|"[^"]*"\s*,)[^"'#]*(\$\{)`, `quote a value that holds ${: "out/${name}.onnx"`},
	{`^[^#']*"[^"]*(\\[^"\\nt])`, `write paths with / or in single quotes: in double quotes \ starts an escape`},
}

// syntaxError places the YAML library's error, which has at best a line near the fault.
func syntaxError(file string, text []byte, err error) error {
	d := diag.Errorf("config.syntax", "%s", strings.TrimPrefix(err.Error(), "yaml: ")).At(diag.Place{File: file})
	if match := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(d.Message); match != nil {
		d.Line, _ = strconv.Atoi(match[1])
		d.Message = match[2]
	}
	d.Message = "malformed YAML: " + d.Message
	if d.Line == 0 && !utf8.Valid(text) {
		return d.WithHint("a pipeline file is text in UTF-8 or UTF-16; to convert one model, use `pipeline convert`")
	}
	lines := strings.Split(string(text), "\n")
	for _, slip := range slips {
		pattern := regexp.MustCompile(slip.pattern)
		for i := max(d.Line-2, 0); i < len(lines) && (d.Line == 0 || i <= d.Line+1); i++ {
			if at := pattern.FindStringSubmatchIndex(lines[i]); at != nil {
				d.Line, d.Column, d.Hint = i+1, utf8.RuneCountInString(lines[i][:at[2]])+1, slip.hint
				return d
			}
		}
	}
	if d.Line > 0 && d.Line <= len(lines) {
		d.Column = len(lines[d.Line-1]) - len(strings.TrimLeft(lines[d.Line-1], " ")) + 1
	}
	return d
}
