// Package controller holds what the loops share. Each loop is a package below
// it, which observes, asks package lifecycle what to do, and does that.
package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/metrics"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// MaxSteps ends a pass that keeps meeting conflicts, so that it backs off.
const MaxSteps = 24

// ErrUnsettled is the error of such a pass.
var ErrUnsettled = errors.New("the objects keep changing")

// Env is everything outside a loop that it needs.
type Env struct {
	// Client reads past the cache, and writes everything but intents.
	Client  client.Client
	Cluster *cluster.Reader
	Ledger  *ledger.Ledger
	Driver  *driver.Client
	Builder *request.Builder
	Events  *Events
	Metrics *metrics.Sidecar
	Notes   *Notes
	Traffic *Traffic

	// Policy may be called once the caches have synced.
	Policy  func() lifecycle.Policy
	Backoff lifecycle.Backoff
	Workers int
	// Identity is the provisioner identity that goes on each PV.
	Identity string
	// VolumeChanged tells the capacity loop of a call that may have changed what is free.
	VolumeChanged func(class string, topology []v1alpha1.Segment)
}

// SetPolicy completes a policy with what the cached PVs tell of other
// provisioners. That is done once, and before any loop can delete the evidence.
func (e *Env) SetPolicy(policy lifecycle.Policy) {
	e.Policy = sync.OnceValue(func() lifecycle.Policy {
		rival := e.Cluster.RivalUntil(func(pv string) bool {
			intent := e.Ledger.Cached(pv)
			return intent != nil && intent.Spec.Origin == v1alpha1.OriginProvisioned && intent.Spec.Published != nil
		})
		if rival.After(policy.RivalUntil) {
			policy.RivalUntil = rival
		}
		return policy
	})
}

// Options configures a loop whose errors back off from a first delay.
func (e *Env) Options(workers int, firstDelay time.Duration) crcontroller.Options {
	return crcontroller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstDelay, e.Backoff.Max),
	}
}

// APIRetry is the first delay after an error of the API server. The retry flags
// are meant for the driver, and some charts set them to many seconds.
func (e *Env) APIRetry() time.Duration { return min(e.Backoff.Start, 100*time.Millisecond) }

// Observe builds a view of an intent from the caches.
func (e *Env) Observe(intent *lifecycle.Intent, memory lifecycle.Memory) lifecycle.View {
	id := VolumeID(intent, memory)
	return lifecycle.View{
		Now:     time.Now(),
		Policy:  e.Policy(),
		Intent:  intent,
		Memory:  memory,
		Claim:   cluster.ClaimFacts(e.Cluster.Claim(cluster.ClaimKey(&intent.Spec))),
		Class:   cluster.ClassFacts(e.Cluster.Class(cluster.ClassName(&intent.Spec))),
		Named:   e.Cluster.VolumeFacts(e.Cluster.Volume(lifecycle.PVName(intent))),
		Holders: e.Cluster.Holders(id),
		Twins:   Others(e.Ledger.WithHandle(id), intent),
	}
}

// VolumeID identifies the volume that the next decision on an intent is about.
func VolumeID(intent *lifecycle.Intent, memory lifecycle.Memory) request.VolumeID {
	return request.IDFor(&intent.Spec, lifecycle.Handle(intent, memory))
}

// Others returns the intents but one.
func Others(intents []*lifecycle.Intent, but *lifecycle.Intent) []*lifecycle.Intent {
	var others []*lifecycle.Intent
	for _, intent := range intents {
		if intent.UID != but.UID {
			others = append(others, intent)
		}
	}
	return others
}

// DeletionSecret reads the secret for DeleteVolume. If that is gone or off
// limits, the call is worth a try without it: missing then says what to tell
// the operator should the driver refuse.
func (e *Env) DeletionSecret(ctx context.Context, ref *v1alpha1.SecretReference) (secret map[string]string, missing, err error) {
	secret, err = request.ReadSecret(ctx, e.Client, ref)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, err, nil
	}
	return secret, nil, err
}

// WithoutSecret adds the cause to the error of a call that had to go without its secret.
func WithoutSecret(err, missing error) error {
	if err == nil || missing == nil {
		return err
	}
	return fmt.Errorf("%s; the call went without it, and the driver said: %w", missing.Error(), err)
}

// Target names an intent's volume to the driver.
func Target(intent *lifecycle.Intent) driver.Target {
	target := driver.Target{Name: intent.Spec.VolumeName, Migrated: ledger.ID(intent).InTree}
	if target.Name == "" {
		target.Name = intent.Name
	}
	return target
}

// Topology is where an intent's volume is, if that is known.
func Topology(spec *v1alpha1.IntentSpec) []v1alpha1.Segment {
	if spec.Volume == nil {
		return nil
	}
	return spec.Volume.AccessibleTopology
}

// Failure describes and counts a failed try.
func (e *Env) Failure(operation v1alpha1.Operation, err error) v1alpha1.Failure {
	e.Metrics.Failed(operation)
	failure := v1alpha1.Failure{
		Operation: operation,
		Message:   text.Line(err.Error(), v1alpha1.MaxMessageLength),
		Time:      metav1.NewTime(time.Now().Truncate(time.Second)),
	}
	if st, ok := status.FromError(err); ok {
		failure.Code = st.Code().String()
	}
	return failure
}

// Until is the result of a pass that wants another at a moment, if one is given.
func Until(moment time.Time) reconcile.Result {
	if moment.IsZero() {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: max(time.Until(moment), time.Millisecond)}
}

// Named is the request for a cluster-scoped object.
func Named(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{Name: name}}
}

// Requests returns the requests for some intents.
func Requests(intents []*lifecycle.Intent) []reconcile.Request {
	requests := make([]reconcile.Request, len(intents))
	for i, intent := range intents {
		requests[i] = Named(intent.Name)
	}
	return requests
}
