// Package controller has what the loops share. Each loop is a package below it, which
// observes, asks a pure function what to do, and acts. No loop imports another.
package controller

import (
	"errors"
	"time"

	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/events"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/metrics"
	"github.com/volume-ledger/volume-ledger/pkg/observe"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// MaxSteps ends a reconcile that keeps meeting conflicts, so that it backs off.
const MaxSteps = 24

// ErrKeepsChanging is the error of such a reconcile.
var ErrKeepsChanging = errors.New("the objects keep changing")

// Env is everything outside a loop that it needs.
type Env struct {
	Scope scope.Scope
	// Client reads uncached, and writes everything but intents.
	Client   client.Client
	Cluster  *cluster.Reader
	Ledger   *ledger.Ledger
	Observer *observe.Observer
	Driver   *driver.Client
	Builder  *request.Builder
	Events   *events.Writer
	Metrics  *metrics.Sidecar
	Notes    *Notes
	Traffic  *Traffic

	Backoff lifecycle.Backoff
	Workers int
	// MaxOrphans bounds the orphans being cleaned up for one namespace and class.
	MaxOrphans int
	// Identity is the provisioner identity that goes on each PV.
	Identity string
	// VolumeChanged tells the capacity loop of a call that may have changed what is free.
	VolumeChanged func(class string, topology []v1alpha1.Segment)
}

// APIRetry is the first delay after an error of the API server. The retry flags
// are meant for the driver, and some charts set them to many seconds.
func (e *Env) APIRetry() time.Duration { return min(e.Backoff.Start, 100*time.Millisecond) }

// Topology is where an intent's volume is, if that is known.
func Topology(spec *v1alpha1.IntentSpec) []v1alpha1.Segment {
	return ptr.Deref(pvspec.Last(spec).Volume, v1alpha1.Volume{}).AccessibleTopology
}

// Failure describes and counts a failed try.
func (e *Env) Failure(operation v1alpha1.Operation, err error) v1alpha1.Failure {
	e.Metrics.Failed(operation)
	failure := v1alpha1.Failure{
		Operation: operation,
		Message:   text.Line(err.Error(), v1alpha1.MaxMessageLength),
		Time:      metav1.NewTime(clock.Now().Truncate(time.Second)),
	}
	if st, ok := status.FromError(err); ok {
		failure.Code = st.Code().String()
	}
	return failure
}

// Until is the result of a reconcile that wants another at a moment, if one is given.
func Until(moment time.Time) reconcile.Result {
	if moment.IsZero() {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: max(moment.Sub(clock.Now()), time.Millisecond)}
}

// Named is the request for a cluster-scoped object.
func Named(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{Name: name}}
}

// Requests returns the requests for some intents.
func Requests(intents []*standing.Intent) []reconcile.Request {
	requests := make([]reconcile.Request, len(intents))
	for i, intent := range intents {
		requests[i] = Named(intent.Name)
	}
	return requests
}
