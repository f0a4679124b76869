package lower_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/internal/doctest"
	"github.com/pipeline/pipeline/plugins/caffe/internal/layers"
	"github.com/pipeline/pipeline/plugins/caffe/internal/lower"
	"github.com/pipeline/pipeline/sdk/option"
)

const page = "../../../../docs/caffe-layers.md"

func TestManualListsTheLayers(t *testing.T) {
	var table strings.Builder
	table.WriteString("| Type | From | Parameters | Notes |\n|---|---|---|---|\n")
	for _, kind := range layers.Table() {
		fmt.Fprintf(&table, "| %s | %s | %s | %s |\n", kind.Type, kind.From, kind.Block, kind.Note)
	}
	doctest.Section(t, page, "layers", table.String())
}

func TestManualListsTheOptions(t *testing.T) {
	options := option.Of[lower.Options]()
	for name, schema := range map[string]*option.Schema{"options": options,
		"preprocess": options.Properties["preprocess"].AnyOf[1]} {
		var table strings.Builder
		table.WriteString("| Option | Meaning |\n|---|---|\n")
		for _, o := range config.Describe(schema, "") {
			if o.Default != "" {
				o.Doc += " The default is " + o.Default + "."
			}
			fmt.Fprintf(&table, "| `%s` | %s |\n", o.Name, o.Doc)
		}
		doctest.Section(t, page, name, table.String())
	}
}
