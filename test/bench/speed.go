package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

var (
	unthrottled = []string{"--kube-api-qps=2000", "--kube-api-burst=3000"}
	ebsLimits   = []string{"--kube-api-qps=20", "--kube-api-burst=100"}
)

// burst measures many claims at once, from the first created to the last Bound.
func burst(label string, ourFlags, upstreamFlags []string) func(*bench) ([]row, error) {
	return func(b *bench) ([]row, error) {
		rate := row{figure: fmt.Sprintf("Bound per second, %d claims, %s", b.claims, label)}
		cost := row{figure: "Control-plane CPU per claim in that run, deferred writes included, ms"}
		err := b.alternate(b.pairs, harness.Options{}, func(r *rig, s side) {
			sidecar := r.start(s, [...][]string{ourFlags, upstreamFlags}[s]...)
			profiled := make(chan error, 1)
			go func() { profiled <- r.saveProfiles(sidecar) }()
			before := r.controlPlaneCPU()
			rate.add(s, float64(b.claims)/r.provision(b.claims).Seconds())
			r.settle()
			cost.add(s, milliseconds(r.controlPlaneCPU()-before)/float64(b.claims))
			r.must(<-profiled)
		})
		return []row{rate, cost}, err
	}
}

// saveProfiles profiles our sidecar and the API server, if that was asked for.
func (r *rig) saveProfiles(sidecar *harness.Sidecar) error {
	if sidecar.Address == "" {
		return nil
	}
	config := r.Cluster.Config()
	admin, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return r.saveProfile(http.DefaultClient, "http://"+sidecar.Address, "sidecar.pprof") })
	group.Go(func() error { return r.saveProfile(admin, config.Host, "apiserver.pprof") })
	return group.Wait()
}

func (r *rig) saveProfile(client *http.Client, server, name string) error {
	response, err := client.Get(server + "/debug/pprof/profile?seconds=15")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	profile, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.bench.profile, name), profile, 0o644)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// latency measures single claims on an idle cluster. Upstream is unthrottled, as
// even these few would reach its default limit.
func (b *bench) latency() ([]row, error) {
	const claims, spacing = 30, 400 * time.Millisecond
	result := row{figure: fmt.Sprintf("One claim, created to Bound, ms (each run the median of %d)", claims)}
	err := b.alternate(b.pairs, harness.Options{}, func(r *rig, s side) {
		r.start(s, [...][]string{nil, unthrottled}[s]...)
		var times []float64
		for range claims {
			r.pause(spacing)
			times = append(times, milliseconds(r.provision(1)))
		}
		result.add(s, median(times))
	})
	return []row{result}, err
}

// binderCap shows what a controller manager at its stock rate limit lets through.
func (b *bench) binderCap() ([]row, error) {
	claims := max(b.claims/5, 1)
	result := row{figure: fmt.Sprintf("Bound per second, %d claims, both unthrottled, controller manager at its default 20 QPS", claims)}
	err := b.alternate(1, harness.Options{ControlPlane: controlplane.Options{QPS: 20}}, func(r *rig, s side) {
		r.start(s, unthrottled...)
		result.add(s, float64(claims)/r.provision(claims).Seconds())
	})
	return []row{result}, err
}

// orphans measures the cleanup after a crash in which every call was cut off.
func (b *bench) orphans() ([]row, error) {
	const grace = time.Minute // The default.
	drained := row{figure: fmt.Sprintf("%d orphans after a restart: seconds from restart plus grace period until all are gone", b.claims)}
	slowest := row{figure: "Slowest of the claims created meanwhile, one a second, to Bound, ms"}
	err := b.on(harness.Options{}, func(r *rig) {
		r.leak(b.claims)
		restart := time.Now()
		r.start(ours)
		var worst time.Duration
		fresh := 1
		for ; r.anyIntent(ledgerv1.PhaseOrphaned) && time.Since(restart) < patience; fresh++ {
			worst = max(worst, r.provision(1))
			r.pause(time.Second)
		}
		drained.add(ours, (time.Since(restart) - grace).Seconds())
		slowest.add(ours, milliseconds(worst))
		if left := len(r.Driver.Volumes()); left != fresh {
			r.t.Fatalf("the backend holds %d volumes for %d claims", left, fresh)
		}
	})
	return []row{drained, slowest}, err
}
