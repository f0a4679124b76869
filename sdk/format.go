// Package sdk owns what a format plugin is: a [Format] value, the [Call] that its functions work
// through, and Serve, which offers it to the runtime.
package sdk

import (
	"encoding/json"

	"github.com/pipeline/pipeline/sdk/ir"
	"github.com/pipeline/pipeline/sdk/option"
	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// AnyDialect in [Format.Writes] means that the format stores a model of any dialect.
const AnyDialect = "*"

// Format is a file format. Leave out the calls that it does not have.
type Format struct {
	Name      string // what users write after --from, --to and `format:`
	Version   string
	Doc       string // one sentence
	FileTypes []FileType
	Dialect   Dialect  // the dialect that the format validates, lowers and raises, if it has one
	Writes    []string // the dialects that Encode takes, the preferred one first

	Decode   Handler // from [Decoder]: files to a model in the format's own dialect
	Validate Handler // from [Validator]: is the model sound in this format? Always precedes Encode
	Encode   Handler // from [Encoder]: a model to files
	Lower    Handler // from [Translator]: its own dialect to standard ONNX operators
	Raise    Handler // from [Translator]: the reverse
}

// FileType is one kind of file that a format reads or writes.
type FileType struct {
	Extension  string   // with its dot, in lower case
	Magic      string   // the bytes that every such file starts with, if any
	Companions []string // extensions of the files that Encode may write beside it, under the same name
}

// Dialect is a set of operators, in the domain that [ir.DialectDomain] gives.
type Dialect struct {
	Name    string
	Version int64  // the newest that the format understands
	Doc     string // completes "A <name> model is ...", for messages
}

// Handler is one call of a format, with the declaration of its options.
type Handler struct {
	schema func() *option.Schema
	run    func(*Call) error
}

func handler[O any](run func(*Call, O) error) Handler {
	return Handler{schema: option.Of[O], run: func(c *Call) error {
		options, err := OptionsOf[O](c)
		if err != nil {
			return err
		}
		return run(c, options)
	}}
}

// Decoder makes a Decode call, with options of type O, that reads the file at path.
func Decoder[O any](decode func(c *Call, path string, options O) (*ir.Model, error)) Handler {
	return handler(func(c *Call, options O) error { return c.answer(decode(c, c.Path(), options)) })
}

// WireDecoder is [Decoder] for a format that can produce the model's wire form without building the model.
func WireDecoder[O any](decode func(c *Call, path string, options O) ([]byte, error)) Handler {
	return handler(func(c *Call, options O) (err error) {
		c.result.Model, err = decode(c, c.Path(), options)
		return err
	})
}

// Validator makes a Validate call. The function reports every fault and changes nothing.
// If Encode follows, [Call.Path] names its file and [OptionsOf] gives its options. Otherwise the
// path is empty and the options are Lower's.
func Validator(validate func(c *Call, m *ir.Model) error) Handler {
	return Handler{schema: option.Of[option.None], run: func(c *Call) error {
		m, err := recent.take(c.request.GetModel())
		if err != nil {
			return err
		}
		err = validate(c, m)
		recent.put(c.request.GetModel(), m)
		return err
	}}
}

// WireValidator is [Validator] for a format that works from the model's wire form.
func WireValidator(validate func(c *Call, wire []byte) error) Handler {
	return Handler{schema: option.Of[option.None], run: func(c *Call) error { return validate(c, c.request.GetModel()) }}
}

// Encoder makes an Encode call, with options of type O, that writes the file at path, and any
// companions beside it, through [Call.Create].
func Encoder[O any](encode func(c *Call, m *ir.Model, path string, options O) error) Handler {
	return WireEncoder(func(c *Call, wire []byte, path string, options O) error {
		m, err := recent.take(wire)
		if err != nil {
			return err
		}
		return encode(c, m, path, options)
	})
}

// WireEncoder is [Encoder] for a format that works from the model's wire form.
func WireEncoder[O any](encode func(c *Call, wire []byte, path string, options O) error) Handler {
	return handler(func(c *Call, options O) error { return encode(c, c.request.GetModel(), c.Path(), options) })
}

// Translator makes a Lower or Raise call, with options of type O. The function may take m apart.
func Translator[O any](translate func(c *Call, m *ir.Model, options O) (*ir.Model, error)) Handler {
	return handler(func(c *Call, options O) error {
		m, err := recent.take(c.request.GetModel())
		if err != nil {
			return err
		}
		return c.answer(translate(c, m, options))
	})
}

func (f *Format) handlers() map[pluginpb.Method]Handler {
	return map[pluginpb.Method]Handler{
		pluginpb.Decode: f.Decode, pluginpb.Validate: f.Validate, pluginpb.Encode: f.Encode,
		pluginpb.Lower: f.Lower, pluginpb.Raise: f.Raise,
	}
}

// Describe answers the Describe call.
func (f *Format) Describe() *pluginpb.Description {
	d := &pluginpb.Description{
		Name: f.Name, Version: f.Version, Doc: f.Doc, Writes: f.Writes, Calls: map[string]string{},
		ChecksChecksums: true, // ir.Store does
	}
	for _, t := range f.FileTypes {
		d.FileTypes = append(d.FileTypes, &pluginpb.FileType{Extension: t.Extension, Magic: []byte(t.Magic), Companions: t.Companions})
	}
	if f.Dialect.Name != "" {
		d.Dialect = &pluginpb.Dialect{Name: f.Dialect.Name, Version: f.Dialect.Version, Doc: f.Dialect.Doc}
	}
	for method, h := range f.handlers() {
		if h.run == nil {
			continue
		}
		schema, err := json.Marshal(h.schema())
		if err != nil {
			panic(err) // a malformed declaration
		}
		d.Calls[string(method)] = string(schema)
	}
	return d
}
