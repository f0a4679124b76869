package calls

import (
	"fmt"
	"testing"

	"github.com/pipeline/pipeline/internal/modeltext"
)

func TestSize(t *testing.T) {
	text := `function Again {input p q = Again(p) output q}
		function F0 {input p q = If(p) then_branch={a = Neg(p) output a} else_branch={b = Abs(p) output b} output q}`
	for i := range 99 {
		text += fmt.Sprintf(" function F%d {input p a = F%d(p) q = F%[2]d(a) output q}", i+1, i)
	}
	functions := modeltext.Parse(17, text).Functions
	index := NewIndex(functions)
	for i, want := range map[int]int{0: endless, 1: 3, 2: 2 + 2*3, 3: 2 + 2*8, 100: endless} {
		if got := index.Size(functions[i]); got != want {
			t.Errorf("%s has %d nodes, want %d", functions[i].Name, got, want)
		}
	}
}
