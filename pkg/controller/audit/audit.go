// Package audit compares the driver's ListVolumes with the cluster, to find
// volumes that leaked before the ledger was kept and PVs whose volume is gone.
//
// Invariant: one listing is not trusted. The audit reports only what two complete
// listings agree on, and it never changes or deletes anything that exists.
package audit

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
)

// Config is what the audit needs.
type Config struct {
	Driver *driver.Client
	// Live reads from the API server, uncached.
	Live client.Reader
	// Record creates an intent, filling in its labels, clusterID and recordedAt.
	Record func(ctx context.Context, name string, spec v1alpha1.IntentSpec) error
	// Node and Reaches are used in per-node mode only. Reaches reports whether a PV is on that node.
	Node    string
	Reaches func(*corev1.PersistentVolume) bool
	Events  record.EventRecorder
	// Interval is the time between listings. With 0 there are none.
	Interval time.Duration
	// MaxUntracked caps the driver's Untracked intents.
	MaxUntracked int
}

// Setup adds the audit to the manager.
func Setup(mgr manager.Manager, config Config) error {
	if config.Interval == 0 {
		return nil
	}
	driverName := config.Driver.Info().Name
	gauges, err := newGauges(driverName)
	if err != nil {
		return err
	}
	return mgr.Add(&auditor{Config: config, driverName: driverName, cached: mgr.GetCache(), gauges: gauges})
}

type auditor struct {
	Config
	driverName string
	cached     client.Reader
	gauges     gauges
	history    history
	// unrecorded is how many untracked volumes the last round could not record.
	unrecorded int
}

// Start audits until ctx ends. A failed round never stops the sidecar.
func (a *auditor) Start(ctx context.Context) error {
	log := klog.FromContext(ctx).WithName("audit")
	const cannotList = "Warning: --audit-interval has no effect, because the driver does not implement ListVolumes; remove the flag"
	if !a.Driver.Info().Capabilities.List {
		log.Info(cannotList)
		return nil
	}
	log.Info("Warning: the audit records each listed volume that this cluster does not name. A backend that is shared lists other clusters' volumes too; check that an Untracked volume is unused before you delete it")

	ctx, stop := context.WithCancel(klog.NewContext(ctx, log))
	defer stop()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		switch err := a.round(ctx); {
		case err == nil:
			a.gauges.lastSuccess.SetToCurrentTime()
		case status.Code(err) == codes.Unimplemented:
			log.Info(cannotList)
			stop()
		case ctx.Err() == nil:
			log.Error(err, "The audit did not finish; will try again", "in", a.Interval)
		}
	}, a.Interval)
	return nil
}

// round is one audit: observe, decide, act.
func (a *auditor) round(ctx context.Context) error {
	seen, err := a.observe(ctx)
	if err != nil {
		return err
	}
	var found findings
	a.history, found = decide(a.history, seen, a.shouldList)
	a.reportMissing(ctx, found)
	return a.recordUntracked(ctx, seen, found.untracked)
}

func (a *auditor) observe(ctx context.Context) (observation, error) {
	before, err := a.cachedInventory(ctx)
	if err != nil {
		return observation{}, err
	}
	listed, err := list(ctx, a.Driver, a.driverName)
	if err != nil {
		return observation{}, err
	}
	after, err := a.cachedInventory(ctx)
	return observation{before: before, listed: listed, after: after, now: time.Now()}, err
}
