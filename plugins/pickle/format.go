// Package pickle owns the network pickle plugin: .npk files, which hold any model without loss,
// and the scenes of BEES from which their layout comes, as .scn and .scn.json.
package pickle

import (
	"bytes"
	"path/filepath"
	"strings"

	"github.com/pipeline/pipeline/plugins/pickle/internal/bees"
	"github.com/pipeline/pipeline/plugins/pickle/internal/npk"
	"github.com/pipeline/pipeline/sdk"
	"github.com/pipeline/pipeline/sdk/diag"
	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
)

// Format is the pickle plugin.
var Format = &sdk.Format{
	Name:      "pickle",
	Version:   "1.0.0",
	Doc:       "Network pickles, which hold any model without loss, and the scenes of BEES.",
	FileTypes: []sdk.FileType{{Extension: ".npk", Magic: npk.Magic}, {Extension: ".scn"}, {Extension: ".scn.json"}},
	Dialect:   sdk.Dialect{Name: bees.Dialect, Version: bees.DialectVersion, Doc: sceneDoc},
	Writes:    []string{sdk.AnyDialect},
	Decode:    sdk.WireDecoder(decode),
	Validate:  sdk.WireValidator(validate),
	Encode:    sdk.WireEncoder(encode),
}

const sceneDoc = "a graph of control operators with cycles, not a neural network"

type decodeOptions struct {
	Table string `json:"table" enum:"0.5,0.6,0.7,0.8" doc:"The operator table of a BEES scene, if not the one that its version stamp implies."`
}

// form is one of the plugin's kinds of file.
type form int

const (
	formUnknown form = iota
	formNPK
	formScene
	formJSON
)

func (f form) isScene() bool { return f == formScene || f == formJSON }

func formByName(path string) form {
	return map[string]form{".npk": formNPK, ".scn": formScene, ".json": formJSON}[strings.ToLower(filepath.Ext(path))]
}

// formOf trusts the magic bytes, then the name, and then whatever else tells the forms apart.
func formOf(in *sdk.Input) form {
	head := make([]byte, len(npk.Magic))
	_, _ = in.ReadAt(head, 0) // the form's reader meets any error again
	switch named := formByName(in.Path); {
	case string(head) == npk.Magic:
		return formNPK
	case named != formUnknown:
		return named
	case in.Size() == bees.FileSize:
		return formScene
	case bytes.ContainsRune(head, '{'):
		return formJSON
	}
	return formNPK
}

func decode(c *sdk.Call, path string, options decodeOptions) (wire []byte, _ error) {
	in, err := c.Open(path)
	if err != nil {
		return nil, err
	}
	if form := formOf(in); form == formNPK {
		wire, err = npk.Read(in)
	} else {
		wire, err = decodeScene(in, form, options.Table)
	}
	faults := diag.From(err, "pickle.decode")
	for i := range faults {
		faults[i].File = path
	}
	return wire, faults.Err()
}

func decodeScene(in *sdk.Input, form form, table string) ([]byte, error) {
	read := bees.Read
	if form == formJSON {
		read = bees.ReadJSON
	}
	scene, err := read(in.SectionReader, table)
	if err != nil {
		return nil, err
	}
	return ir.Marshal(scene.Model())
}

func validate(c *sdk.Call, wire []byte) error {
	outline, err := ir.Peek(wire)
	if err != nil {
		return err
	}
	if dialect, _ := outline.Opsets.Dialect(); dialect != bees.Dialect && !formByName(c.Path()).isScene() {
		return nil // an .npk holds anything
	}
	scene, err := sceneOf(wire)
	if err != nil {
		return err
	}
	_, faults := bees.Write(scene)
	c.Report(faults...)
	return nil
}

func sceneOf(wire []byte) (*bees.Scene, error) {
	m, err := ir.Unmarshal(wire)
	if err != nil {
		return nil, err
	}
	if dialect, _ := m.Opsets.Dialect(); dialect != bees.Dialect {
		return nil, diag.Errorf("bees.not-a-scene", "a BEES scene is %s, so this %s model cannot be written as one", sceneDoc, dialect).
			WithHint("write an .npk file to keep it as a network pickle")
	}
	return bees.FromModel(m)
}

func encode(c *sdk.Call, wire []byte, path string, _ option.None) error {
	form := formByName(path)
	if !form.isScene() {
		return npk.Write(c, wire, path)
	}
	scene, err := sceneOf(wire)
	if err != nil {
		return err
	}
	data, faults := bees.Write(scene)
	if err := bees.Errors(faults).Err(); err != nil {
		return err
	}
	if form == formJSON {
		if data, err = bees.WriteJSON(scene); err != nil {
			return err
		}
	}
	out, err := c.Create(path, int64(len(data)))
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	return err
}
