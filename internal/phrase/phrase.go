// Package phrase owns the turns of phrase that messages share.
package phrase

import (
	"fmt"
	"strings"
)

// List joins items with commas. Past the first most, it only counts them: "a, b and 3 more".
func List(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
