// Package pluginpb is the contract between the runtime and a format plugin.
package pluginpb

// Method names a call that works on a model. It is the call's key in Description.calls.
type Method string

// The calls that work on a model.
const (
	Decode   Method = "decode"
	Validate Method = "validate"
	Encode   Method = "encode"
	Lower    Method = "lower"
	Raise    Method = "raise"
)

// Has reports whether the plugin declares a call.
func (d *Description) Has(method Method) bool {
	_, ok := d.GetCalls()[string(method)]
	return ok
}

// Methods lists the calls that work on a model.
var Methods = []Method{Decode, Validate, Encode, Lower, Raise}
