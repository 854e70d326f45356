package e2e_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/process"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestLeakIsCleanedOnTheHostpathDriver(t *testing.T) {
	t.Parallel()
	binary := harness.HostpathDriver.Path(t)
	w := harness.New(t)
	state, socket := filepath.Join(w.Dir, "state"), filepath.Join(w.Dir, "hostpath.sock")
	w.StartProcess(process.Spec{Path: binary, Args: []string{
		"--drivername=" + w.DriverName, "--nodeid=node", "--enable-topology=false", "--statedir=" + state, "--endpoint=unix://" + socket,
	}})
	w.Eventually("the driver listens", func() error { _, err := os.Stat(socket); return err })
	// The driver keeps each volume in a folder that is named like its ID.
	folders := func() (names []string) {
		entries, err := os.ReadDir(state)
		harness.Must(t, err)
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, entry.Name())
			}
		}
		return names
	}
	driver := proxy.StartCSI(t, socket)
	sidecar := w.StartSidecarWith(harness.SidecarOptions{CSIAddress: driver.Socket})
	class := w.Class("standard").Create()
	kept, pv := w.Claim("kept", class).Bind()

	reply := driver.Hold(proxy.After, proxy.Calls(sampledriver.CreateVolume))
	leaked := w.Claim("leaked", class).Create()
	reply.Wait(1)
	sidecar.Kill()
	reply.Release()
	w.DeleteAndWait(leaked)
	if got := folders(); len(got) != 2 || len(w.PVs()) != 1 {
		t.Fatalf("want two volumes and one PV, got the volumes %q and %d PVs", got, len(w.PVs()))
	}

	sidecar.Restart()
	w.WaitNoIntent(leaked)
	if got, want := folders(), []string{pv.Spec.CSI.VolumeHandle}; !slices.Equal(got, want) {
		t.Errorf("the driver has %q, want %q", got, want)
	}
	w.Delete(kept)
	w.WaitGone(pv)
	if got := folders(); len(got) > 0 {
		t.Errorf("the driver has %q, want nothing", got)
	}
}
