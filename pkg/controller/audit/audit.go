// Package audit compares the driver's ListVolumes with the cluster, to find
// volumes that leaked before the ledger was kept and PVs whose volume is gone.
//
// Invariant: a listing proves nothing. The audit reports only what two complete
// listings agree on, and it never changes or deletes anything that exists.
package audit

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/record"
	"k8s.io/csi-translation-lib/plugins"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// Config is what the audit needs.
type Config struct {
	Driver *driver.Client
	// Live reads past the cache.
	Live client.Reader
	// Record creates an intent, filling in its labels, clusterID and recordedAt.
	Record func(ctx context.Context, name string, spec v1alpha1.IntentSpec) error
	// Node and Reaches, which picks out that node's PVs, matter in per-node mode only.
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
	gauges, err := newGauges(config.Driver.Info().Name)
	if err != nil {
		return err
	}
	return mgr.Add(&auditor{Config: config, cached: mgr.GetCache(), gauges: gauges, suspects: suspects{}})
}

type auditor struct {
	Config
	cached   client.Reader
	gauges   gauges
	suspects suspects
	// absences counts, for each PV, the listings in a row that lacked its volume.
	absences map[types.UID]int
	// unrecorded is how many findings the last round could not record.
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
	log.Info("Warning: the audit records each listed volume that this cluster does not name. A backend that is shared lists other clusters' volumes too; make sure of an Untracked volume before you delete it")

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

// round brackets a listing with two looks at the cluster, so that a volume that
// is made or deleted meanwhile counts as neither untracked nor missing.
func (a *auditor) round(ctx context.Context) error {
	before, err := a.cachedInventory(ctx)
	if err != nil {
		return err
	}
	listed, err := list(ctx, a.Driver, a.Driver.Info().Name)
	if err != nil {
		return err
	}
	after, err := a.cachedInventory(ctx)
	if err != nil {
		return err
	}
	a.reportMissing(ctx, listed, before, after)

	unnamed := listing{}
	for key, volume := range listed {
		if !before.named.Has(key) && !after.named.Has(key) {
			unnamed[key] = volume
		}
	}
	return a.recordUntracked(ctx, unnamed, after)
}

func (a *auditor) reportMissing(ctx context.Context, listed listing, before, after *inventory) {
	absences, missing := map[types.UID]int{}, 0
	for uid, v := range after.expected {
		if _, existed := before.expected[uid]; !existed || listed[v.key] != nil || !a.answersFor(v.pv) {
			continue
		}
		absences[uid] = a.absences[uid] + 1
		if absences[uid] >= listingsToAgree {
			missing++
		}
		if absences[uid] == listingsToAgree {
			klog.FromContext(ctx).Info("The driver does not list the volume of a PersistentVolume", "pv", v.pv.Name)
			a.Events.Eventf(v.pv, corev1.EventTypeWarning, "VolumeMissing",
				"The driver left volume %s out of two complete listings; check on the backend that it still exists", text.Line(v.handle, 512))
		}
	}
	a.absences = absences
	a.gauges.missing.Set(float64(missing))
}

// answersFor reports whether this driver's listing should have the PV's volume.
func (a *auditor) answersFor(pv *corev1.PersistentVolume) bool {
	switch driver := a.Driver.Info().Name; {
	case driver == plugins.VSphereDriverName:
		// It lists only attached volumes, so one that is gone looks like one that is idle.
		return false
	case driver == plugins.AzureDiskDriverName && pv.Spec.CSI == nil:
		// It lists only the disks of PVs that have a CSI source.
		return false
	default:
		// Where each node lists its own, a PV with no affinity could be any node's.
		return a.Node == "" || pv.Spec.NodeAffinity != nil && a.Reaches(pv)
	}
}

func (a *auditor) cachedInventory(ctx context.Context) (*inventory, error) {
	var intents v1alpha1.VolumeProvisioningIntentList
	if err := a.cached.List(ctx, &intents, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing cached intents: %w", err)
	}
	var pvs corev1.PersistentVolumeList
	if err := a.cached.List(ctx, &pvs, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing cached PersistentVolumes: %w", err)
	}
	all := newInventory(a.Driver.Info().Name, a.Node)
	all.addIntents(intents.Items)
	all.addPVs(pvs.Items)
	return all, nil
}

// liveInventory reads intents first, because a volume passes from an intent to a PV.
func (a *auditor) liveInventory(ctx context.Context) (*inventory, error) {
	all := newInventory(a.Driver.Info().Name, a.Node)
	err := cluster.EachPage(ctx, a.Live, &v1alpha1.VolumeProvisioningIntentList{},
		func(page *v1alpha1.VolumeProvisioningIntentList) { all.addIntents(page.Items) },
		client.MatchingFields{v1alpha1.FieldDriver: all.driver})
	if err != nil {
		return nil, fmt.Errorf("listing intents: %w", err)
	}
	err = cluster.EachPage(ctx, a.Live, &corev1.PersistentVolumeList{},
		func(page *corev1.PersistentVolumeList) { all.addPVs(page.Items) })
	if err != nil {
		return nil, fmt.Errorf("listing PersistentVolumes: %w", err)
	}
	return all, nil
}
