package election

import (
	"context"
	"encoding/json"
	"math"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
)

const (
	// renewedAtAnnotation repeats spec.renewTime. Other provisioners keep the
	// annotation but move the time, which is how their term shows afterwards.
	renewedAtAnnotation = "volumeledger.io/renewed-at"
	// rivalUntilAnnotation is when such a term was last found to have ended.
	rivalUntilAnnotation = "volumeledger.io/rival-until"
	flagsAnnotation      = "volumeledger.io/flags"
)

// HeldByLedger reports whether the last holder to write the Lease was one of our
// sidecars. It does not say whether that holder is still alive.
func HeldByLedger(lease *coordinationv1.Lease) bool {
	return lease.Spec.RenewTime != nil && lease.Annotations[renewedAtAnnotation] == stamp(lease.Spec.RenewTime.Time)
}

// Holder is what a sidecar says of itself on its Lease. It is one annotation, so that
// an older sidecar replaces all of it.
type Holder struct {
	classpolicy.Flags
	ObeysPause bool `json:"obeysPause"`
}

// HolderOf describes the sidecar that last held a Lease, if it is ours.
func HolderOf(lease *coordinationv1.Lease) (holder Holder, known bool) {
	known = HeldByLedger(lease) && json.Unmarshal([]byte(lease.Annotations[flagsAnnotation]), &holder) == nil
	return holder, known
}

func stamp(t time.Time) string { return t.UTC().Format(metav1.RFC3339Micro) }

// rivalUntil is what a write at the time now must say of rivals, given the Lease that it replaces.
func rivalUntil(old *coordinationv1.Lease, now time.Time) time.Time {
	if !HeldByLedger(old) {
		return now
	}
	value, found := old.Annotations[rivalUntilAnnotation]
	if !found {
		return time.Time{}
	}
	until, err := time.Parse(time.RFC3339, value)
	if err != nil {
		return now // The later the time, the fewer volumes are deleted unasked.
	}
	return until
}

// lock is a resourcelock.Interface that stamps the Lease and times its renewals.
type lock struct {
	leases          coordinationclient.LeaseInterface
	namespace, name string
	identity        *identity
	flags           classpolicy.Flags
	duration        time.Duration
	labels          map[string]string
	events          record.EventRecorder
	// usurped is closed when the Lease is seen to name another holder during our term.
	usurped chan struct{}
	// lease is the last version seen. Only one goroutine at a time makes requests.
	lease *coordinationv1.Lease

	mu sync.Mutex
	// renewedAt is from before the last successful write was sent.
	renewedAt  time.Time
	termEnded  bool
	rivalUntil time.Time
}

func (l *lock) Identity() string { return l.identity.name }
func (l *lock) Describe() string { return l.namespace + "/" + l.name }

func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	lease, err := l.leases.Get(ctx, l.name, metav1.GetOptions{})
	if err != nil {
		return nil, nil, err
	}
	l.lease = lease
	// client-go would try to win the Lease back, as if nothing had happened meanwhile.
	if _, leading := l.sinceRenewal(); leading && !l.ours(lease) {
		l.endTerm()
		close(l.usurped)
	}
	// The spec has microseconds, so that every renewal counts as a change.
	raw, err := json.Marshal(lease.Spec)
	return resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec), raw, err
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: l.name}}
	// If the Lease was deleted under us, the new one says of rivals what the old one did.
	var rival time.Time
	if l.lease != nil {
		rival = rivalUntil(l.lease, clock.Now())
	}
	l.fill(lease, record, rival)
	stored, err := l.leases.Create(ctx, lease, metav1.CreateOptions{})
	if err == nil {
		l.wrote(stored, record, rival)
	}
	return err
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	lease, rival := l.lease.DeepCopy(), rivalUntil(l.lease, clock.Now())
	l.fill(lease, record, rival)
	stored, err := l.leases.Update(ctx, lease, metav1.UpdateOptions{})
	if err == nil {
		l.wrote(stored, record, rival)
	}
	return err
}

func (l *lock) RecordEvent(what string) {
	if l.events != nil && l.lease != nil {
		l.events.Eventf(l.lease, corev1.EventTypeNormal, "LeaderElection", "%s %s", l.identity.name, what)
	}
}

func (l *lock) fill(lease *coordinationv1.Lease, record resourcelock.LeaderElectionRecord, rival time.Time) {
	if record.HolderIdentity != "" {
		// client-go rounds down, which could end the Lease before the renew deadline.
		record.LeaseDurationSeconds = int(math.Ceil(l.duration.Seconds()))
	}
	lease.Spec = resourcelock.LeaderElectionRecordToLeaseSpec(&record)
	for key, value := range l.labels {
		metav1.SetMetaDataLabel(&lease.ObjectMeta, key, value)
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, renewedAtAnnotation, stamp(record.RenewTime.Time))
	flags, _ := json.Marshal(Holder{Flags: l.flags, ObeysPause: true}) // Strings and numbers always encode.
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, flagsAnnotation, string(flags))
	if !rival.IsZero() {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, rivalUntilAnnotation, stamp(rival))
	}
}

func (l *lock) wrote(stored *coordinationv1.Lease, record resourcelock.LeaderElectionRecord, rival time.Time) {
	l.lease = stored
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewedAt, l.rivalUntil = record.RenewTime.Time, rival
}

func (l *lock) ours(lease *coordinationv1.Lease) bool {
	return ptr.Deref(lease.Spec.HolderIdentity, "") == l.identity.name
}

func (l *lock) sinceRenewal() (age time.Duration, leading bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The monotonic clock stands still in a suspended machine, and the wall clock can be set back.
	return max(time.Since(l.renewedAt), time.Since(l.renewedAt.Round(0))), !l.renewedAt.IsZero() && !l.termEnded
}

func (l *lock) endTerm() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.termEnded = true
}

// release gives the Lease up if it is ours. A renewal that was cancelled may yet land, hence the retry.
func (l *lock) release(ctx context.Context) error {
	if l.lease == nil {
		return nil
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		held, _, err := l.Get(ctx)
		if err != nil || !l.ours(l.lease) {
			return err
		}
		now := metav1.Now()
		return l.Update(ctx, resourcelock.LeaderElectionRecord{
			LeaseDurationSeconds: 1, AcquireTime: now, RenewTime: now, LeaderTransitions: held.LeaderTransitions,
		})
	})
}
