package caffe

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/pipeline/pipeline/internal/files"
	"github.com/pipeline/pipeline/internal/phrase"
	"github.com/pipeline/pipeline/plugins/caffe/internal/net"
	"github.com/pipeline/pipeline/sdk/diag"
)

const (
	noWeights = "none"

	codeOption   = "caffe.option"
	codeNotFound = "caffe.file-not-found"
	codeSeveral  = "caffe.several-files"

	// listedFiles bounds the names in a message.
	listedFiles = 5
)

// sibling returns a path with another extension.
func sibling(path, extension string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + extension
}

// beside returns the file that has a path's name and another extension, if there is one. Where the
// path's own extension is not in lower case, the other may be in upper case.
func (d *decoder) beside(path, extension string) []string {
	spellings := []string{extension}
	if own := filepath.Ext(path); own != strings.ToLower(own) {
		spellings = append(spellings, strings.ToUpper(extension))
	}
	for _, spelling := range spellings {
		if d.Exists(sibling(path, spelling)) {
			return []string{sibling(path, spelling)}
		}
	}
	return nil
}

// findWeights returns the weights of a prototxt, or "" if it has none and needs none.
func (d *decoder) findWeights(text string, n *net.Net) (string, error) {
	folder := filepath.Dir(text)
	if d.options.Weights != "" {
		return d.findOne("weights", folder, d.options.Weights)
	}
	found := slices.Concat(d.beside(text, extWeights), d.beside(text, extMyCaffeWeights))
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return "", diag.Errorf(codeSeveral, "the net has two files of weights: %s", baseNames(found)).WithHint("name one with --weights")
	case d.WeightsOptional() || n.HasWeights:
		return "", nil
	}
	hint := "name them with --weights FILE, or say --weights none"
	if others, _ := d.Glob(folder, "*{caffemodel,CAFFEMODEL}"); len(others) > 0 {
		hint += "; beside it: " + baseNames(others)
	}
	return "", diag.Errorf(codeNotFound, "the net's weights are missing: there is no %s", filepath.Base(sibling(text, extWeights))).
		WithHint(hint)
}

// findOne returns the file that an option names, which may be a glob.
func (d *decoder) findOne(option, folder, pattern string) (string, error) {
	found, err := d.Glob(folder, pattern)
	switch {
	case err != nil:
		return "", err
	case len(found) == 0:
		path := files.Resolve(folder, pattern)
		return "", diag.Errorf(codeNotFound, "the option %s names no file: %s", option, path).WithHint(d.nearFiles(path))
	case len(found) == 1:
		return found[0], nil
	case option != "weights" || d.options.Pick != "latest":
		fault := diag.Errorf(codeSeveral, "the option %s matches %d files: %s", option, len(found), baseNames(found))
		return "", fault.WithHint(map[string]string{"weights": "narrow the glob, or set pick: latest for the highest number"}[option])
	}
	slices.SortStableFunc(found, func(a, b string) int { return compareNumbers(b, a) })
	if compareNumbers(found[0], found[1]) == 0 {
		return "", diag.Errorf(codeSeveral, "neither of %s has the higher number", baseNames(found[:2])).WithHint("narrow the glob")
	}
	d.Report(diag.Infof("caffe.picked", "took the weights from %s", filepath.Base(found[0])))
	return found[0], nil
}

func (d *decoder) nearFiles(path string) string {
	others, _ := d.Glob(filepath.Dir(path), "*{caffemodel,prototxt}")
	names := make([]string, len(others))
	for i, other := range others {
		names[i] = filepath.Base(other)
	}
	if hint := diag.Suggest(filepath.Base(path), names); hint != "" || len(others) == 0 {
		return hint
	}
	return "that folder has " + baseNames(others)
}

// compareNumbers orders files by the last number in their names, of any length. None is the lowest.
func compareNumbers(a, b string) int {
	last := func(path string) string {
		numbers := strings.FieldsFunc(filepath.Base(sibling(path, "")), func(r rune) bool { return !unicode.IsDigit(r) })
		if len(numbers) == 0 {
			return ""
		}
		return "0" + strings.TrimLeft(numbers[len(numbers)-1], "0")
	}
	x, y := last(a), last(b)
	return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
}

func baseNames(paths []string) string {
	var names []string
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	return phrase.List(names, listedFiles)
}
