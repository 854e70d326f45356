package e2e_test

import (
	"strings"
	"testing"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestADriversHandlePutsNoControlCharactersInTheLog(t *testing.T) {
	t.Parallel()
	const controlCharacters = "\x1b\x7f\u009b\u202e\u2028"
	for _, format := range []string{"text", "json"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.StartDriver(sampledriver.Config{})
			sidecar := w.StartSidecar("--logging-format="+format, "-v=5")
			pv := w.CreateStaticPV("odd", "vol\n"+controlCharacters, releasedBy(w), harness.UnderDelete, harness.ProvisionedBy(w.DriverName))
			w.WaitGone(pv)
			sidecar.WaitLog(`\u202e`)
			sidecar.Stop()
			for entry := range strings.Lines(sidecar.Logs()) {
				if strings.ContainsAny(entry, controlCharacters) {
					t.Errorf("the log has the line %q", entry)
				}
			}
		})
	}
}
