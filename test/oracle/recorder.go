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

// Recorder gathers the observations of one world. Claims count if they are in its namespace, or in one named by World.Name.
// PVs count if they are its driver's, or named by World.Name.
type Recorder struct {
	t       harness.T
	world   *harness.World
	options Options
	proxies []*proxy.API

	claims  *tracker[*corev1.PersistentVolumeClaim]
	classes *tracker[*storagev1.StorageClass]
	pvs     *tracker[*corev1.PersistentVolume]
	intents *tracker[*harness.Intent]

	mu            sync.Mutex
	files         []file
	commands      map[string][]string
	changes       map[Change]time.Time
	leaderResumes []time.Time
	pauses        []Pause
}

type source interface {
	see(object runtime.Object, gone bool)
	list(ctx context.Context) (string, error)
	follow(ctx context.Context, from string)
}

// Record starts a recorder. The world's driver must be running, its sidecars must use the proxies, and those must have no rules yet.
func Record(t harness.T, w *harness.World, options Options, proxies ...*proxy.API) *Recorder {
	t.Helper()
	api := w.Cluster.Client
	r := &Recorder{t: t, world: w, options: options, proxies: proxies, commands: map[string][]string{}, changes: map[Change]time.Time{}}
	r.claims = newTracker(api, &corev1.PersistentVolumeClaimList{}, func(c *corev1.PersistentVolumeClaim) bool { return r.covers(c.Namespace) })
	r.classes = newTracker(api, &storagev1.StorageClassList{}, func(c *storagev1.StorageClass) bool { return c.Provisioner == w.DriverName })
	r.intents = newTracker(api, &ledgerv1.VolumeProvisioningIntentList{}, func(i *harness.Intent) bool { return i.Spec.Driver == w.DriverName })
	r.pvs = newTracker(api, &corev1.PersistentVolumeList{}, func(pv *corev1.PersistentVolume) bool {
		return pv.Spec.CSI != nil && pv.Spec.CSI.Driver == w.DriverName || strings.HasPrefix(pv.Name, w.Name(""))
	})

	ctx, stop := context.WithCancel(t.Context())
	t.Cleanup(stop)
	for _, s := range r.sources() {
		from, err := s.list(ctx)
		r.world.Must(err)
		go s.follow(ctx, from)
	}
	for _, p := range proxies {
		p.Intercept(func(_ context.Context, _ proxy.Stage, request proxy.Request) error {
			for _, s := range r.sources() {
				s.see(request.Result, false)
			}
			return nil
		})
	}
	return r
}

func (r *Recorder) sources() []source { return []source{r.claims, r.classes, r.pvs, r.intents} }

func (r *Recorder) covers(namespace string) bool {
	return namespace == r.world.Namespace || strings.HasPrefix(namespace, r.world.Name(""))
}

// LeaderResuming says that a leader that was stopped until its Lease expired is about to be resumed.
func (r *Recorder) LeaderResuming() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leaderResumes = append(r.leaderResumes, time.Now())
}

// Claim is a claim as last seen, at no cost to the API server. It must not be changed.
func (r *Recorder) Claim(uid types.UID) (claim *corev1.PersistentVolumeClaim, exists bool) {
	return r.claims.latest(uid)
}

// Claims are those that exist, as last seen. They must not be changed.
func (r *Recorder) Claims() []*corev1.PersistentVolumeClaim { return present(r.claims.all()) }

// HasHadIntent reports whether an intent of that name has been seen.
func (r *Recorder) HasHadIntent(name string) bool { return r.intents.hasHad(name) }

// Intent is the intent of that name as last seen, or nil. It must not be changed.
func (r *Recorder) Intent(name string) *harness.Intent { return r.intents.named(name) }

// AtRest reports whether, as last seen, nothing waits for the sidecar, and it has been quiet for a while.
func (r *Recorder) AtRest() bool {
	e := r.observeCached(0)
	return e.activitySince(time.Now().Add(-quietPeriod)) == nil && Check(e).Stuck == nil
}

// Settle waits until nothing is stuck and all has been quiet for a while, and checks the run. It gives up
// when the count of stuck objects has not fallen for as long as the timeout. It waits out the delays that end
// within that time, and calls eachPoll between polls.
func (r *Recorder) Settle(timeout time.Duration, eachPoll func()) Result {
	r.t.Helper()
	fewest, progress, quietSince := -1, time.Now(), time.Time{}
	for ; ; time.Sleep(pollPeriod) {
		r.world.Must(r.t.Context().Err())
		eachPoll()
		began := time.Now()
		e := r.observeCached(timeout)
		stuck := len(Check(e).Stuck)
		if fewest < 0 || stuck < fewest {
			fewest, progress = stuck, began
		}
		if stuck > 0 || quietSince.IsZero() || e.activitySince(quietSince) != nil {
			quietSince = began
		}
		// In a large run, looking must not take the processor from what is looked at.
		time.Sleep(3 * time.Since(began))

		if over := time.Since(progress) > timeout; over || began.Sub(quietSince) > quietPeriod {
			e = r.observe(timeout)
			e.QuietFrom = began.Add(-quietPeriod)
			if result := Check(e); over || result.Stuck == nil && e.activitySince(e.QuietFrom) == nil {
				return result
			}
		}
	}
}

// observeCached returns what has been seen so far, with no request to the API server.
func (r *Recorder) observeCached(timeout time.Duration) Observations {
	r.t.Helper()
	e := Observations{
		Options: Options{NoLedger: r.options.NoLedger},
		Claims:  r.claims.all(), Classes: r.classes.all(), PVs: r.pvs.all(), Intents: r.intents.all(),
		Volumes: r.world.Driver.Volumes(),
		End:     time.Now().Add(timeout),
	}
	var err error
	e.Calls, err = r.world.Driver.History()
	r.world.Must(err)
	for _, p := range r.proxies {
		e.Writes = append(e.Writes, p.Writes()...)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	e.Pauses = slices.Clone(r.pauses)
	return e
}

// observe returns all observations, with the objects as they are now.
func (r *Recorder) observe(timeout time.Duration) Observations {
	r.t.Helper()
	for _, s := range r.sources() {
		_, err := s.list(r.t.Context())
		r.world.Must(err)
	}
	e := r.observeCached(timeout)
	e.Options, e.Deletions = r.options, r.world.Deletions()

	var snapshots snapshotv1.VolumeSnapshotList
	if err := r.world.Cluster.Client.List(r.t.Context(), &snapshots); !meta.IsNoMatchError(err) {
		r.world.Must(err)
	}
	for i, snapshot := range snapshots.Items {
		if r.covers(snapshot.Namespace) {
			e.Others = append(e.Others, &snapshots.Items[i])
		}
	}
	logs, err := filepath.Glob(filepath.Join(r.world.Dir, "*.log"))
	r.world.Must(err)
	for _, path := range logs {
		log, err := os.ReadFile(path)
		r.world.Must(err)
		e.Logs = append(e.Logs, string(log))
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	e.LeaderResumes, e.Commands, e.Changes = slices.Clone(r.leaderResumes), maps.Clone(r.commands), maps.Clone(r.changes)
	for _, f := range r.files {
		e.Data = append(e.Data, f.read())
	}
	return e
}
