package diag

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

func TestFromFindsDiagnosticsInAnyError(t *testing.T) {
	a, b := Errorf("a", "one").At(Place{"f", 2, 3, "layer"}).WithHint("mend it"), Warningf("b", "two")
	got := From(errors.Join(fmt.Errorf("wrapped: %w", a), List{b, a}, errors.New("plain")), "other")
	if want := (List{a, b, a, Errorf("other", "plain")}); !slices.Equal(got, want) || !slices.Equal(FromProto(got.Proto()), want) {
		t.Errorf("got %v", got)
	}
	if got, want := a.Error(), "f:2:3: layer: one; mend it"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSuggest(t *testing.T) {
	for word, want := range map[string]string{"kernal_size": `did you mean "kernel_size"?`, "PAD": `did you mean "pad"?`, "x": "", "dilation": ""} {
		if got := Suggest(word, []string{"kernel_h", "kernel_size", "pad", "y"}); got != want {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}
