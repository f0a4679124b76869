package lower

import (
	"bytes"
	"encoding/json"

	"github.com/pipeline/pipeline/sdk/option"
)

// Options say how a net is lowered.
type Options struct {
	InputShapes  map[string]option.Shape `json:"input_shapes" doc:"Shapes for inputs, in numbers or in names that stay free: {data: [N, 3, H, W]}."`
	Batch        *option.Dim             `json:"batch" doc:"The first dimension of every input: a number, or a name that stays free."`
	Outputs      option.List[string]     `json:"outputs" doc:"The blobs to give. Layers that they do not need are left out."`
	Preprocess   Preprocess              `json:"preprocess" doc:"Puts (x - mean) * scale into the graph. true takes both from the net's transform_param."`
	CustomLayers map[string]string       `json:"custom_layers" format:"model" keywords:"keep" doc:"Maps a layer type to a known type, to an ONNX file that is inlined, or to keep."`
	Phase        string                  `json:"phase" enum:"TEST,TRAIN,RUN" default:"TEST" doc:"The phase that picks layers. They compute as in inference in any."`
	Stage        option.List[string]     `json:"stage" doc:"The stages that pick layers."`
	Level        int64                   `json:"level" doc:"The level that picks layers."`

	TruncatePriors bool `json:"truncate_priors" doc:"Drops the fractions of PriorBox's min_size and max_size, as the SSD fork does. OpenCV keeps them."`
}

// Preprocess is written as a boolean or as its steps.
type Preprocess struct {
	on bool
	preprocessSteps
}

type preprocessSteps struct {
	Mean   Mean                 `json:"mean" format:"companion" keywords:"transform_param" doc:"One number, one for each of the net's channels, or a mean.binaryproto. By default, the net's."`
	Scale  option.List[float32] `json:"scale" doc:"One number, or one for each of the net's channels. By default, the net's."`
	SwapRB bool                 `json:"swap_rb" doc:"Swaps the first and third channels before all else, so that a BGR net takes RGB."`
	Inputs option.List[string]  `json:"inputs" doc:"The inputs to treat. By default, the first image and all of the same shape."`
}

// Schema implements [option.Declarer].
func (Preprocess) Schema() *option.Schema {
	return &option.Schema{AnyOf: []*option.Schema{option.Of[bool](), option.Of[preprocessSteps]()}}
}

// UnmarshalJSON reads a boolean or the steps.
func (p *Preprocess) UnmarshalJSON(data []byte) (err error) {
	if !bytes.HasPrefix(data, []byte("{")) {
		return json.Unmarshal(data, &p.on)
	}
	p.on = true
	p.preprocessSteps, err = option.Decode[preprocessSteps](data)
	return err
}

// Mean is written as numbers or as a file.
type Mean struct {
	values option.List[float32]
	file   string
}

// Schema implements [option.Declarer].
func (Mean) Schema() *option.Schema {
	return &option.Schema{AnyOf: []*option.Schema{option.Of[float32](), option.Of[[]float32](), option.Of[string]()}}
}

// UnmarshalJSON reads numbers or a file's name.
func (m *Mean) UnmarshalJSON(data []byte) error {
	switch {
	case string(data) == `"transform_param"`:
		return nil
	case bytes.HasPrefix(data, []byte(`"`)):
		return json.Unmarshal(data, &m.file)
	}
	return json.Unmarshal(data, &m.values)
}
