package main

import (
	"fmt"
	"time"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

// growth provisions volumes in equal bursts, and compares what a volume costs after the first and the last.
func (b bench) growth() {
	const bursts = 10
	n := b.size(1000)
	r := b.newRig(b.startCluster(harness.Options{}), ours)
	r.start(unthrottled...)
	burst := func() (perVolume time.Duration) {
		before := r.cpu(r.sidecar.PID())
		r.provision(n, r.plain)
		r.settle()
		perVolume = (r.cpu(r.sidecar.PID()) - before) / time.Duration(n)
		progress("  %d volumes, the latest at %s of the sidecar's CPU each", len(r.claims), perVolume)
		return perVolume
	}

	first := r.recordCosts(burst())
	for range bursts - 2 {
		burst()
	}
	for i, last := range r.recordCosts(burst()) {
		r.record(float64(last.perVolume)/float64(first[i].perVolume), "growth: %s, from %d to %d volumes, factor", last.of, n, bursts*n)
	}
	r.record(r.peakMiB(r.sidecar.PID()), "growth: sidecar's peak memory while provisioning %d volumes, MiB", bursts*n)
	r.record(float64(len(r.rawIntent(r.claims[0]))), "growth: an intent once Bound, bytes")

	r.start(unthrottled...)
	r.pause(afterStart)
	r.record(r.peakMiB(r.sidecar.PID()), "growth: sidecar's peak memory in a restart with %d volumes, MiB", bursts*n)
}

// cost is a program's CPU time.
type cost struct {
	of        string
	perVolume time.Duration
}

// recordCosts adds to the sidecar's cost those of the programs that read the whole ledger.
func (r *rig) recordCosts(sidecar time.Duration) []cost {
	// These runs are short, so a single one would be mostly noise.
	typical := func(run func() time.Duration) time.Duration {
		return time.Duration(median([]float64{float64(run()), float64(run()), float64(run())})) / time.Duration(len(r.claims))
	}
	costs := []cost{
		{"sidecar's CPU per volume in the latest burst", sidecar},
		{fmt.Sprintf("exporter's CPU per volume for a start and %d scrapes", scrapes), typical(func() time.Duration { return r.runExporter().cpu })},
		{"CPU per volume of `kubectl volumeledger status`", typical(r.runStatus)},
	}
	for _, c := range costs {
		r.record(float64(c.perVolume)/float64(time.Microsecond), "growth: %s, at %d volumes, µs", c.of, len(r.claims))
	}
	r.table.flush()
	return costs
}

func (r *rig) runStatus() time.Duration {
	cmd, err := r.Cluster.Command(r.t.Context(), "kubectl-volumeledger", "status")
	r.must(err)
	if output, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("kubectl volumeledger status: %v: %s", err, output)
	}
	return spent(cmd.ProcessState)
}

// rawIntent is the JSON of a claim's intent, which is also the form that etcd holds.
func (r *rig) rawIntent(claimName string) []byte {
	claim := r.plain(claimName).Object()
	r.Refresh(claim)
	raw, err := r.Cluster.Clientset().Discovery().RESTClient().Get().
		AbsPath("/apis", ledgerv1.SchemeGroupVersion.String(), ledgerv1.Plural, harness.VolumeName(claim)).DoRaw(r.t.Context())
	r.must(err)
	return raw
}
