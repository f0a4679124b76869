package cluster

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/batch"
	"github.com/pipeline/pipeline/core/storage"
	"github.com/pipeline/pipeline/sdk/diag"
)

// shortestSecret is the length below which a value is too common a string to be replaced.
const shortestSecret = 4

// variables keeps the values of ${env:X} out of the history. A worker puts each one's name back
// in all that it returns, and a client that has the variable shows the value again.
type variables struct{ values map[string]string }

func placeholder(name string) string { return "${env:" + name + "}" }

// lookup is a [config.Environment] that notes what was asked for.
func (v *variables) lookup(name string) (string, bool) {
	value, set := os.LookupEnv(name)
	if value := asInPaths(value); len(value) >= shortestSecret {
		if v.values == nil {
			v.values = map[string]string{}
		}
		v.values[name] = value
	}
	return value, set
}

// asInPaths returns the part of a value that is sure to show in a path that is made from it.
func asInPaths(value string) string {
	value = storage.URL(filepath.Clean(value))
	for up := ".." + string(filepath.Separator); strings.HasPrefix(value, up); {
		value = value[len(up):]
	}
	return strings.TrimSuffix(value, "/")
}

// Deferred is the [config.Environment] of a client, which need not have the workers' variables.
func Deferred(name string) (string, bool) {
	if value, set := os.LookupEnv(name); set {
		return value, true
	}
	return placeholder(name), true
}

// IsDeferred reports whether text holds a variable that [Deferred] left to the workers.
func IsDeferred(text string) bool { return strings.Contains(text, "${env:") }

// learn notes the variables that a pipeline's text names.
func (v *variables) learn(text string) {
	for _, match := range regexp.MustCompile(`\$\{env:([^}]*)\}`).FindAllStringSubmatch(text, -1) {
		v.lookup(match[1])
	}
}

// pairs lists each value with its placeholder. The longest come first.
func (v *variables) pairs() (pairs []string) {
	for _, name := range slices.SortedFunc(maps.Keys(v.values), func(a, b string) int {
		return cmp.Or(len(v.values[b])-len(v.values[a]), strings.Compare(a, b))
	}) {
		pairs = append(pairs, v.values[name], placeholder(name))
	}
	return pairs
}

// hide also knows each value as it stands in the environment, which text other than a path keeps.
func (v *variables) hide() *strings.Replacer {
	pairs := v.pairs()
	for _, name := range slices.Sorted(maps.Keys(v.values)) {
		if value := os.Getenv(name); value != "" {
			pairs = append(pairs, value, placeholder(name))
		}
	}
	return strings.NewReplacer(pairs...)
}

func (v *variables) show() *strings.Replacer {
	pairs := v.pairs()
	slices.Reverse(pairs)
	return strings.NewReplacer(pairs...)
}

func (v *variables) hideIn(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(v.hide().Replace(err.Error()))
}

func rewordDiagnostics(diagnostics diag.List, r *strings.Replacer) {
	for i := range diagnostics {
		d := &diagnostics[i]
		d.File, d.Item, d.Message, d.Hint = r.Replace(d.File), r.Replace(d.Item), r.Replace(d.Message), r.Replace(d.Hint)
	}
}

func rewordOutcomes(outcomes []*batch.Outcome, r *strings.Replacer) {
	for _, o := range outcomes {
		o.Input, o.Reason = r.Replace(o.Input), r.Replace(o.Reason)
		for i, path := range o.Outputs {
			o.Outputs[i] = r.Replace(path)
		}
		rewordDiagnostics(o.Diagnostics, r)
	}
}
