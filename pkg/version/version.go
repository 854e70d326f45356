// Package version says which build this is. The answer is never empty.
package version

import "runtime/debug"

// version is set by the linker: -X github.com/volume-ledger/volume-ledger/pkg/version.version=v1.2.3.
var version string

// String returns the version that the linker set, else the module's (as after
// go install), else "devel".
func String() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return choose(version, module)
}

func choose(linked, module string) string {
	switch {
	case linked != "":
		return linked
	case module != "" && module != "(devel)":
		return module
	default:
		return "devel"
	}
}
