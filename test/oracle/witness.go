package oracle

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
)

const (
	// quietPeriod is longer than the harness's longest retry and its grace period.
	quietPeriod = 1500 * time.Millisecond
	pollPeriod  = 250 * time.Millisecond
)

// Witness gathers the evidence of one world. Claims count if they are in its namespace, or in one named by World.Name.
// PVs count if they are its driver's, or named by World.Name.
type Witness struct {
	t       harness.T
	world   *harness.World
	terms   Terms
	proxies []*proxy.API

	claims  *history[*corev1.PersistentVolumeClaim]
	classes *history[*storagev1.StorageClass]
	pvs     *history[*corev1.PersistentVolume]
	intents *history[*harness.Intent]

	mu       sync.Mutex
	files    []file
	commands map[string][]string
	changes  map[Change]time.Time
	wakings  []time.Time
	pauses   []Pause
}

type source interface {
	see(object runtime.Object, gone bool)
	list(ctx context.Context) (string, error)
	follow(ctx context.Context, from string)
}

// Watch starts a witness. The world's driver must be running, its sidecars must use the proxies, and those must have no rules yet.
func Watch(t harness.T, w *harness.World, terms Terms, proxies ...*proxy.API) *Witness {
	t.Helper()
	api := w.Cluster.Client
	o := &Witness{t: t, world: w, terms: terms, proxies: proxies, commands: map[string][]string{}, changes: map[Change]time.Time{}}
	o.claims = newHistory(api, &corev1.PersistentVolumeClaimList{}, func(c *corev1.PersistentVolumeClaim) bool { return o.covers(c.Namespace) })
	o.classes = newHistory(api, &storagev1.StorageClassList{}, func(c *storagev1.StorageClass) bool { return c.Provisioner == w.DriverName })
	o.intents = newHistory(api, &ledgerv1.VolumeProvisioningIntentList{}, func(i *harness.Intent) bool { return i.Spec.Driver == w.DriverName })
	o.pvs = newHistory(api, &corev1.PersistentVolumeList{}, func(pv *corev1.PersistentVolume) bool {
		return pv.Spec.CSI != nil && pv.Spec.CSI.Driver == w.DriverName || strings.HasPrefix(pv.Name, w.Name(""))
	})

	ctx, stop := context.WithCancel(t.Context())
	t.Cleanup(stop)
	for _, s := range o.sources() {
		from, err := s.list(ctx)
		o.world.Must(err)
		go s.follow(ctx, from)
	}
	for _, p := range proxies {
		p.Intercept(func(_ context.Context, _ proxy.Stage, r proxy.Request) error {
			for _, s := range o.sources() {
				s.see(r.Result, false)
			}
			return nil
		})
	}
	return o
}

func (o *Witness) sources() []source { return []source{o.claims, o.classes, o.pvs, o.intents} }

func (o *Witness) covers(namespace string) bool {
	return namespace == o.world.Namespace || strings.HasPrefix(namespace, o.world.Name(""))
}

// Waking says that a leader that was paused past its lease is about to go on.
func (o *Witness) Waking() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.wakings = append(o.wakings, time.Now())
}

// Claim is a claim as last seen, at no cost to the API server. It must not be changed.
func (o *Witness) Claim(uid types.UID) (claim *corev1.PersistentVolumeClaim, exists bool) {
	return o.claims.latest(uid)
}

// Claims are those that exist, as last seen. They must not be changed.
func (o *Witness) Claims() []*corev1.PersistentVolumeClaim { return present(o.claims.all()) }

// HasHadIntent reports whether an intent of that name has been seen.
func (o *Witness) HasHadIntent(name string) bool { return o.intents.hasHad(name) }

// Intent is the intent of that name as last seen, or nil. It must not be changed.
func (o *Witness) Intent(name string) *harness.Intent { return o.intents.named(name) }

// AtRest reports whether, as last seen, nothing waits for the sidecar, and it has been quiet for a while.
func (o *Witness) AtRest() bool {
	e := o.glance(0)
	return e.activitySince(time.Now().Add(-quietPeriod)) == nil && Judge(e).Stuck == nil
}

// Settle waits until nothing is stuck and all has been quiet for a while, and gives the verdict. It gives up
// when the count of stuck objects has not fallen for as long as patience. It waits out the delays that end
// within that time, and calls tend between looks.
func (o *Witness) Settle(patience time.Duration, tend func()) Verdict {
	o.t.Helper()
	fewest, progress, calm := -1, time.Now(), time.Time{}
	for ; ; time.Sleep(pollPeriod) {
		o.world.Must(o.t.Context().Err())
		tend()
		began := time.Now()
		e := o.glance(patience)
		stuck := len(Judge(e).Stuck)
		if fewest < 0 || stuck < fewest {
			fewest, progress = stuck, began
		}
		if stuck > 0 || calm.IsZero() || e.activitySince(calm) != nil {
			calm = began
		}
		// In a large run, looking must not take the processor from what is looked at.
		time.Sleep(3 * time.Since(began))

		if over := time.Since(progress) > patience; over || began.Sub(calm) > quietPeriod {
			e = o.evidence(patience)
			e.QuietFrom = began.Add(-quietPeriod)
			if verdict := Judge(e); over || verdict.Stuck == nil && e.activitySince(e.QuietFrom) == nil {
				return verdict
			}
		}
	}
}

// glance is the evidence that is at hand.
func (o *Witness) glance(patience time.Duration) Evidence {
	o.t.Helper()
	e := Evidence{
		Terms:  Terms{NoLedger: o.terms.NoLedger},
		Claims: o.claims.all(), Classes: o.classes.all(), PVs: o.pvs.all(), Intents: o.intents.all(),
		Volumes: o.world.Driver.Volumes(),
		End:     time.Now().Add(patience),
	}
	var err error
	e.Calls, err = o.world.Driver.History()
	o.world.Must(err)
	for _, p := range o.proxies {
		e.Writes = append(e.Writes, p.Writes()...)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	e.Pauses = slices.Clone(o.pauses)
	return e
}

// evidence is whole, and has the objects as they are now.
func (o *Witness) evidence(patience time.Duration) Evidence {
	o.t.Helper()
	for _, s := range o.sources() {
		_, err := s.list(o.t.Context())
		o.world.Must(err)
	}
	e := o.glance(patience)
	e.Terms, e.Deletions = o.terms, o.world.Deletions()

	var snapshots snapshotv1.VolumeSnapshotList
	if err := o.world.Cluster.Client.List(o.t.Context(), &snapshots); !meta.IsNoMatchError(err) {
		o.world.Must(err)
	}
	for i, snapshot := range snapshots.Items {
		if o.covers(snapshot.Namespace) {
			e.Others = append(e.Others, &snapshots.Items[i])
		}
	}
	logs, err := filepath.Glob(filepath.Join(o.world.Dir, "*.log"))
	o.world.Must(err)
	for _, path := range logs {
		log, err := os.ReadFile(path)
		o.world.Must(err)
		e.Logs = append(e.Logs, string(log))
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	e.Wakings, e.Commands, e.Changes = slices.Clone(o.wakings), maps.Clone(o.commands), maps.Clone(o.changes)
	for _, f := range o.files {
		e.Data = append(e.Data, f.read())
	}
	return e
}
