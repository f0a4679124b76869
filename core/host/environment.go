package host

import (
	"os"
	"slices"
	"strings"
)

// allowedVariables are what a program needs to run. The rest of the environment, where tokens and
// keys live, is kept from plugins. A name that ends in _ is a prefix.
var allowedVariables = []string{
	"PATH", "HOME", "USER", "TMPDIR", "TZ", "LANG", "LC_", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH",
	"SYSTEMROOT", "USERPROFILE", "TEMP", "TMP", "PATHEXT",
	"GOMAXPROCS", "GOGC", "GOMEMLIMIT", "GODEBUG", "GOTRACEBACK", "GOCOVERDIR", "GORACE",
	"PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX",
	"PIPELINE_PLUGIN_", // for plugins' own settings
}

func allowedEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		name = strings.ToUpper(name) // Windows ignores case
		return !slices.ContainsFunc(allowedVariables, func(allowed string) bool {
			return name == allowed || strings.HasSuffix(allowed, "_") && strings.HasPrefix(name, allowed)
		})
	})
}
