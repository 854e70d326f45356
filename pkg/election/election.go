// Package election makes one sidecar of a driver the leader. It uses the Lease
// that csi-provisioner uses, so the two never lead at once during a swap.
//
// Invariant: Check passes only while no other process can have won the Lease.
package election

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
)

// healthSlack is how long past the end of its Lease a leader still counts as healthy.
const healthSlack = 20 * time.Second

// Config says which Lease to contend for, and how.
type Config struct {
	Driver, Namespace                         string
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
	// Socket is the driver's. A sidecar that restarts beside it takes its Lease back at once.
	Socket string
	// Flags are published on the Lease, for HolderOf.
	Flags classpolicy.Flags
	// Labels are put on the Lease by its holder.
	Labels map[string]string
	// ReleaseOnExit hands the Lease over after a clean stop, so that the next
	// leader need not wait for it to expire.
	ReleaseOnExit bool
	// Events receives the LeaderElection events. It may be nil.
	Events record.EventBroadcaster
}

// Elector contends for a driver's Lease. It leads at most once.
type Elector struct {
	config  Config
	lock    lock
	leases  *leaseClient
	elector *leaderelection.LeaderElector
	won     chan struct{}
}

var notNameCharacter = regexp.MustCompile(`[^a-zA-Z0-9-]`)

func sanitize(name string) string {
	name = notNameCharacter.ReplaceAllString(name, "-")
	if strings.HasSuffix(name, "-") {
		name += "X"
	}
	return name
}

// LeaseName is the name of a driver's Lease. It is csi-provisioner's, but in
// lower case: the API server stores no other.
func LeaseName(driver string) string { return strings.ToLower(sanitize(driver)) }

// New checks the timing and prepares an Elector. It makes no request.
func New(client kubernetes.Interface, config Config) (*Elector, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("reading the host name for the lease: %w", err)
	}
	e := &Elector{config: config, won: make(chan struct{}), leases: &leaseClient{
		LeaseInterface: client.CoordinationV1().Leases(config.Namespace),
		identity:       newIdentity(hostname, config.Socket),
		flags:          config.Flags,
		duration:       config.LeaseDuration,
		lost:           make(chan struct{}),
	}}
	e.lock = lock{&resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: config.Namespace, Name: LeaseName(config.Driver)},
		Client:     e.leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: e.leases.identity.name},
		Labels:     config.Labels,
	}}
	if config.Events != nil {
		e.lock.LockConfig.EventRecorder = config.Events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: config.Driver + "/" + hostname})
	}
	e.elector, err = leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Name:          e.lock.LeaseMeta.Name,
		Lock:          e.lock,
		LeaseDuration: config.LeaseDuration,
		RenewDeadline: config.RenewDeadline,
		RetryPeriod:   config.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(e.won) },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return nil, fmt.Errorf("correct --leader-election-lease-duration, -renew-deadline and -retry-period: %w", err)
	}
	return e, nil
}

// Run waits for the Lease and then calls lead, whose context ends with ctx or
// with the Lease. If the Lease is lost, Run returns an error without waiting
// for lead. Otherwise it keeps the Lease until lead has returned.
func (e *Elector) Run(ctx context.Context, lead func(context.Context) error) error {
	// If this read fails, the Lease is waited for like any other.
	if current, _, err := e.lock.Get(ctx); err == nil {
		e.leases.identity.take(current.HolderIdentity)
		e.lock.LockConfig.Identity = e.leases.identity.name
	}
	// Renewal outlives ctx, because lead may still be working while it shuts down.
	electing, stopElecting := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		e.elector.Run(electing)
	}()

	var err error
	select {
	case <-e.won:
		err = e.serve(ctx, lead, stopped)
	case <-ctx.Done():
	}
	e.leases.stopLeading()
	stopElecting()
	<-stopped

	// After an error some worker may still be running, so the Lease must be left to expire.
	if err == nil && e.config.ReleaseOnExit {
		releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.config.RenewDeadline)
		defer cancel()
		if err := e.release(releasing); err != nil {
			klog.FromContext(ctx).Error(err, "Could not release the lease; it will expire", "lease", e.lock.Describe())
		}
	}
	return err
}

func (e *Elector) serve(ctx context.Context, lead func(context.Context) error, renewalStopped <-chan struct{}) error {
	leading, cancel := context.WithCancel(ctx)
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- lead(leading) }()
	select {
	case err := <-result:
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	case <-e.leases.lost:
		return fmt.Errorf("lost the lease %s: it names another holder", e.lock.Describe())
	case <-renewalStopped:
		return fmt.Errorf("lost the lease %s: it could not be renewed within %s", e.lock.Describe(), e.config.RenewDeadline)
	}
}

// release gives the Lease up if it is ours. client-go's ReleaseOnCancel would also do so after
// a failed renewal or an error, while workers may still be calling the driver.
func (e *Elector) release(ctx context.Context) error {
	if e.leases.last == nil {
		return nil
	}
	// A renewal that was cancelled may still be written, and cause a conflict.
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, _, err := e.lock.Get(ctx)
		if err != nil || current.HolderIdentity != e.lock.Identity() {
			return err
		}
		now := metav1.Now()
		return e.lock.Update(ctx, resourcelock.LeaderElectionRecord{
			LeaseDurationSeconds: 1, AcquireTime: now, RenewTime: now, LeaderTransitions: current.LeaderTransitions,
		})
	})
}

// Check returns nil if this process may act as the leader now. It does no I/O and
// goes by the clock, so it fails in a process that has just resumed after a long pause.
// client-go would notice only after a further retry period and renew deadline.
func (e *Elector) Check() error {
	age, leading := e.leases.sinceRenewal()
	if !leading {
		return fmt.Errorf("this sidecar does not own the lease %s", e.lock.Describe())
	}
	if age >= e.config.RenewDeadline {
		return fmt.Errorf("the lease %s has not been renewed within %s", e.lock.Describe(), e.config.RenewDeadline)
	}
	return nil
}

// Health fails only for a leader that has long stopped renewing and yet has not
// exited. A standby is healthy.
func (e *Elector) Health() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if age, leading := e.leases.sinceRenewal(); leading && age > e.config.LeaseDuration+healthSlack {
			http.Error(w, fmt.Sprintf("the lease %s was last renewed %s ago", e.lock.Describe(), age.Round(time.Second)), http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, "ok")
	})
}

// OtherProvisionerUntil is when the Lease was last taken over from another provisioner, or zero
// if it never was. It is known once the Lease is won.
func (e *Elector) OtherProvisionerUntil() time.Time {
	e.leases.mu.Lock()
	defer e.leases.mu.Unlock()
	return e.leases.otherProvisionerUntil
}
