package diag

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longestName bounds the names that are compared, since the cost is the product of their lengths.
const longestName = 256

// Suggest returns the hint `did you mean "x"?` for the known name nearest to a misspelt one, or ""
// if none is near.
func Suggest(word string, known []string) string {
	if len(word) > longestName {
		return ""
	}
	best, bound := "", max(2, len(word)/3)+1
	for _, name := range known {
		if name == word || len(name) >= len(word)+bound || len(word) >= len(name)+bound {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name))
		if distance < bound && distance < max(len(word), len(name)) {
			best, bound = name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("did you mean %q?", best)
}
