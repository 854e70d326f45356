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
	r := b.newRun(b.startCluster(harness.Options{}), ours)
	r.start(unthrottled...)
	burst := func() (perVolume time.Duration) {
		before := r.cpu(r.sidecar.PID())
		r.provision(n, r.plain)
		r.settle()
		perVolume = (r.cpu(r.sidecar.PID()) - before) / time.Duration(n)
		progress("  %d volumes, the latest at %s of the sidecar's CPU each", len(r.claims), perVolume)
		return perVolume
	}

	readers := r.newReaders()
	first := r.recordCosts(burst(), readers)
	for range bursts - 2 {
		burst()
	}
	for i, last := range r.recordCosts(burst(), readers) {
		if min(first[i].perVolume, last.perVolume) <= 0 {
			progress("  At this scale the CPU of %s is lost in noise, so it has no factor", last.of)
			continue
		}
		r.record(float64(last.perVolume)/float64(first[i].perVolume), "growth: CPU per volume of %s, from %d to %d volumes, factor", last.of, n, bursts*n)
	}
	r.record(r.peakMiB(r.sidecar.Process), "growth: sidecar's peak memory while provisioning %d volumes, MiB", bursts*n)
	r.record(r.runExporter().peakMiB, "growth: exporter's peak memory with %d volumes, MiB", bursts*n)
	r.record(float64(len(r.rawIntent(r.claims[0]))), "growth: an intent once Bound, bytes")

	r.start(unthrottled...)
	r.pause(afterStart)
	r.record(r.peakMiB(r.sidecar.Process), "growth: sidecar's peak memory in a restart with %d volumes, MiB", bursts*n)
}

// cost is a program's CPU time.
type cost struct {
	of        string
	perVolume time.Duration
}

// reader is a program that reads the whole ledger.
type reader struct {
	name string
	// run returns the CPU time of one run.
	run func() time.Duration
	// fixed is that time with no volumes. Left in, it would pad the smaller size and so hide growth.
	fixed time.Duration
}

// typical is a median, since these runs are short and a single one would be mostly noise.
func (p reader) typical() time.Duration {
	times := make([]float64, 5)
	for i := range times {
		times[i] = float64(p.run())
	}
	return time.Duration(median(times))
}

// newReaders must be called while there are no volumes.
func (r *run) newReaders() []reader {
	readers := []reader{
		{name: fmt.Sprintf("the exporter's start and %d scrapes", scrapes), run: func() time.Duration { return r.runExporter().cpu }},
		{name: "`kubectl volumeledger status`", run: r.runStatus},
	}
	for i, p := range readers {
		readers[i].fixed = p.typical()
		r.record(milliseconds(readers[i].fixed), "growth: CPU of %s with no volumes, left out below, ms", p.name)
	}
	return readers
}

// recordCosts adds to the sidecar's cost those of the readers.
func (r *run) recordCosts(sidecar time.Duration, readers []reader) []cost {
	costs := []cost{{"the sidecar in the latest burst", sidecar}}
	for _, p := range readers {
		costs = append(costs, cost{p.name, (p.typical() - p.fixed) / time.Duration(len(r.claims))})
	}
	for _, c := range costs {
		r.record(float64(c.perVolume)/float64(time.Microsecond), "growth: CPU per volume of %s, at %d volumes, µs", c.of, len(r.claims))
	}
	r.table.flush()
	return costs
}

func (r *run) runStatus() time.Duration {
	cmd, err := r.Cluster.Command(r.t.Context(), "kubectl-volumeledger", "status")
	r.Must(err)
	if output, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("kubectl volumeledger status: %v: %s", err, output)
	}
	return spent(cmd.ProcessState)
}

// rawIntent is the JSON of a claim's intent, which is also the form that etcd has.
func (r *run) rawIntent(claimName string) []byte {
	claim := r.plain(claimName).Object()
	r.Refresh(claim)
	raw, err := r.Cluster.Clientset().Discovery().RESTClient().Get().
		AbsPath("/apis", ledgerv1.SchemeGroupVersion.String(), ledgerv1.Plural, harness.VolumeName(claim)).DoRaw(r.t.Context())
	r.Must(err)
	return raw
}
