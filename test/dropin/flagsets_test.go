package dropin_test

import (
	"testing"

	"github.com/volume-ledger/volume-ledger/test/flagsets"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/process"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestEveryDriversFlagsProvisionAndDeleteAVolume(t *testing.T) {
	t.Parallel()
	for _, set := range flagsets.All() {
		t.Run(set.Driver, func(t *testing.T) {
			w := newWorld(t)
			node := w.Node("a").Zone("a").Create()
			w.StartDriver(sampledriver.Config{
				NodeID: node.Name, NodeTopology: map[string]string{w.ZoneKey(): "a"},
				Capabilities: sampledriver.Capabilities{Topology: true, Capacity: true, Clone: true, Snapshots: true, Publish: true},
			})
			listen, err := process.FreeAddress()
			w.Must(err)
			values := flagsets.Values{Socket: w.Driver.Socket(), Listen: listen, Namespace: harness.SystemNamespace, Pod: w.CreateSidecarPod()[0].GetName(), Node: node.Name}
			w.StartSidecarWith(harness.SidecarOptions{Flags: set.Args(values), Env: set.Environ(values), StockTiming: true})

			claim, pv := w.Claim("data", w.Class("late").WaitForConsumer().Create()).On(node).Bind()
			w.wantAffinity(pv, "a")
			w.wantOnlyVolume(pv)
			w.Delete(claim)
			w.WaitEmpty()
		})
	}
}
