package intent

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

// fail notes a failed try for the next decision, and tells a claim that waits.
func (p *pass) fail(ctx context.Context, operation v1alpha1.Operation, answer lifecycle.Answer, err error) {
	failed := lifecycle.FailedTry{Answer: answer, Failure: p.Failure(operation, err), Sent: operation == v1alpha1.OperationCreateVolume && sent(err)}
	klog.FromContext(ctx).Info("A try failed", "operation", operation, "answer", answer, "err", failed.Failure.Message)
	if p.view.ClaimWaits() && ctx.Err() == nil {
		p.warnClaim(fmt.Sprintf("%s failed: %s", operation, failed.Failure.Message))
		if isAboutRequest(operation, err) {
			failed.Change = p.change(ctx, failed.Failure)
		}
	}
	p.view.Now, p.view.Memory = clock.Now(), p.Memory
	p.Memory = p.view.AfterFailedTry(failed, p.Backoff)
}

// isAboutRequest tells a failure that says something about the request from a
// temporary one, after which the request must get its replay.
func isAboutRequest(operation v1alpha1.Operation, err error) bool {
	switch operation {
	case v1alpha1.OperationCreateVolume:
		return sent(err)
	case v1alpha1.OperationReadSecret:
		return apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
	default:
		return false
	}
}

// noteRefusal tells the claim loop how long to wait before it records this request again.
// After an answer that was too large it never does: the next would be the same.
func (p *pass) noteRefusal(failed *lifecycle.FailedTry, tooLarge error) {
	spec := &p.Latest.Spec
	if spec.Claim == nil || spec.Class == nil || spec.Template == nil {
		return
	}
	inputs := lifecycle.ClaimInputs{Class: spec.Class.UID, AttributesClass: spec.Template.AttributesClassName, SelectedNode: spec.SelectedNode}
	p.Notes.EditClaim(spec.Claim.UID, func(note *lifecycle.ClaimMemory) {
		if note.Refused != inputs {
			note.Refusals = 0
		}
		note.Refusals++
		delay := p.Backoff.After(note.Refusals)
		if failed.Failure.Code == codes.InvalidArgument.String() && failed.Change == lifecycle.Unchanged {
			delay = p.Backoff.Max // The driver has said that this request can never work.
		}
		note.Refused, note.RetryAt = inputs, time.Now().Add(delay)
		if note.Permanent = nil; tooLarge != nil {
			note.Permanent = fmt.Errorf("%w; no other is made until the claim or its class is recreated, or the sidecar restarts; report this to the driver's authors", tooLarge)
		}
		note.Reschedule = failed.Change == lifecycle.Unschedulable
	})
}
