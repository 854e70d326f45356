package election

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
)

// lock is client-go's Lease lock, with one correction to Get.
type lock struct{ *resourcelock.LeaseLock }

// Get makes every renewal count as a change. LeaseLock gives the renewal time in whole seconds, so
// a standby could miss the last renewal and take the Lease up to a second too early.
func (l lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.LeaseLock.Get(ctx)
	if err != nil {
		return nil, nil, err
	}
	return record, fmt.Append(raw, record.RenewTime.UnixMicro()), nil
}

// leaseClient stands between LeaseLock and the API server. LeaseLock cannot write annotations,
// and client-go does not tell the leader when it last renewed, so both are done here.
type leaseClient struct {
	coordinationclient.LeaseInterface
	identity *identity
	flags    classpolicy.Flags
	duration time.Duration
	// lost is closed when the Lease is seen to name another holder while we lead.
	lost chan struct{}
	// last is the version last read or written. Only one goroutine at a time makes requests.
	last *coordinationv1.Lease

	mu sync.Mutex
	// renewedAt is from before the last successful write was sent.
	renewedAt             time.Time
	stoppedLeading        bool
	otherProvisionerUntil time.Time
}

// Leases returns the client itself, which is for one namespace.
func (c *leaseClient) Leases(string) coordinationclient.LeaseInterface { return c }

func (c *leaseClient) Get(ctx context.Context, name string, options metav1.GetOptions) (*coordinationv1.Lease, error) {
	lease, err := c.LeaseInterface.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	c.last = lease.DeepCopy()
	// client-go would try to win the Lease back, as if no other holder had acted meanwhile.
	if _, leading := c.sinceRenewal(); leading && ptr.Deref(lease.Spec.HolderIdentity, "") != c.identity.name {
		c.stopLeading()
		close(c.lost)
	}
	return lease, nil
}

func (c *leaseClient) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return c.write(lease.DeepCopy(), func(lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
		return c.LeaseInterface.Create(ctx, lease, options)
	})
}

func (c *leaseClient) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return c.write(lease.DeepCopy(), func(lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
		return c.LeaseInterface.Update(ctx, lease, options)
	})
}

func (c *leaseClient) write(lease *coordinationv1.Lease, send func(*coordinationv1.Lease) (*coordinationv1.Lease, error)) (*coordinationv1.Lease, error) {
	if ptr.Deref(lease.Spec.HolderIdentity, "") != "" {
		// client-go rounds down, which could end the Lease before the renew deadline.
		lease.Spec.LeaseDurationSeconds = new(int32(math.Ceil(c.duration.Seconds())))
	}
	// Going by the last version also carries the time over to a Lease that replaces a deleted one.
	renewedAt, otherUntil := lease.Spec.RenewTime.Time, otherProvisionerUntil(c.last, clock.Now())
	annotate(lease, c.flags, otherUntil)
	stored, err := send(lease)
	if err != nil {
		return stored, err
	}
	c.last = stored.DeepCopy()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.renewedAt, c.otherProvisionerUntil = renewedAt, otherUntil
	return stored, nil
}

func (c *leaseClient) sinceRenewal() (age time.Duration, leading bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The monotonic clock stands still in a suspended machine, and the wall clock can be set back.
	return max(time.Since(c.renewedAt), time.Since(c.renewedAt.Round(0))), !c.renewedAt.IsZero() && !c.stoppedLeading
}

func (c *leaseClient) stopLeading() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stoppedLeading = true
}
