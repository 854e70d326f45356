package intent

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
)

// edited reports whether somebody has changed what the claim is to get, as opposed to
// where. Such a request is not sent again: its volume would have the old class's
// parameters and policy.
func (p *pass) edited(ctx context.Context) bool {
	spec := &p.Latest.Spec
	class, claim := p.Cluster.Class(cluster.ClassName(spec)), p.waitingClaim()
	if class == nil || claim == nil {
		return false // The next view shows that.
	}
	if !p.Scope.ServesClass(class) {
		return true
	}
	// New naming flags alone are no reason for a second volume.
	builder := *p.Builder
	builder.FixedName = spec.VolumeName
	rebuilt, err := builder.Build(ctx, claim, class)
	if err != nil {
		return class.UID != spec.Class.UID
	}
	return request.Compare(spec, rebuilt) == request.DriftMajor
}

// change compares the request with the one that its claim would get now.
func (p *pass) change(ctx context.Context, failure v1alpha1.Failure) lifecycle.Change {
	spec := &p.Latest.Spec
	if failure.Code == codes.ResourceExhausted.String() && spec.SelectedNode != "" && p.Builder.UsesTopology() {
		return lifecycle.Unschedulable
	}
	class, claim := p.Cluster.Class(cluster.ClassName(spec)), p.waitingClaim()
	if class != nil && !p.Scope.ServesClass(class) {
		return lifecycle.Replaced
	}
	if claim == nil {
		return lifecycle.Unchanged
	}
	if scope.SelectedNode(claim) != spec.SelectedNode {
		return lifecycle.Replaced
	}
	if class == nil {
		return lifecycle.Unchanged
	}
	rebuilt, err := p.Builder.Build(ctx, claim, class)
	switch {
	case errors.Is(err, request.ErrReschedule):
		return lifecycle.Unschedulable
	case errors.Is(err, request.ErrNodeGone):
		return lifecycle.Replaced
	case err != nil:
		return lifecycle.Unchanged
	}
	switch request.Compare(spec, rebuilt) {
	case request.DriftNone:
		return lifecycle.Unchanged
	case request.DriftMinor:
		return lifecycle.Drifted
	default:
		return lifecycle.Replaced
	}
}

// waitingClaim returns the intent's claim from the cache, unless it is gone or has a volume.
func (p *pass) waitingClaim() *corev1.PersistentVolumeClaim {
	spec := &p.Latest.Spec
	claim := p.Cluster.Claim(cluster.ClaimKey(spec))
	if claim == nil || claim.UID != spec.Claim.UID || claim.Spec.VolumeName != "" {
		return nil
	}
	return claim
}
