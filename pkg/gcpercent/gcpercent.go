// Package gcpercent sets the garbage collector's target for the sidecar and the exporter.
package gcpercent

import (
	"os"
	"runtime/debug"
)

// percent is below Go's default of 100, which trades a little CPU for memory. Both heaps
// are mostly long-lived caches, and the sidecar runs under memory limits that drivers'
// charts chose for csi-provisioner, which has no intents to cache.
const percent = 60

// SetDefault applies the target unless the user has set GOGC.
func SetDefault() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
