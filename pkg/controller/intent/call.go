package intent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// slowCall is how long a call may take before its claim is told that it is under way.
const slowCall = time.Second

func (p *pass) prepare(ctx context.Context) {
	spec := &p.Latest.Spec
	if p.Memory.Edited = p.view.ClaimWaits() && !p.Memory.Certain && p.edited(ctx); p.Memory.Edited {
		return
	}
	secret, err := request.ReadSecret(ctx, p.Client, spec.SecretRef)
	if err == nil {
		p.Secret = secret
	} else if p.Secret == nil {
		p.fail(ctx, v1alpha1.OperationReadSecret, lifecycle.Refused, err)
		return
	}
	if _, cloning := ledger.SourceKey(p.Latest); cloning && !p.HoldsSource {
		err := p.holdSource(ctx, p.Latest)
		// A request in doubt is replayed even so: the clone may exist already.
		if err != nil && (!errors.Is(err, errSourceGone) || !spec.InDoubt) {
			p.fail(ctx, v1alpha1.OperationProtectSource, lifecycle.Refused, err)
			return
		}
		p.HoldsSource = err == nil
	}
	p.Memory.Prepared = true
}

func (p *pass) call(ctx context.Context) error {
	spec := &p.Latest.Spec
	if p.view.CallHidesVolume() {
		if err := p.recordStray(ctx, spec); err != nil {
			return err
		}
	}
	call, err := request.NewCall(spec, p.Secret)
	if err != nil {
		p.fail(ctx, v1alpha1.OperationCreateVolume, lifecycle.Refused, err)
		return nil
	}
	// While the call is out, no other loop may take the intent for idle or unheld.
	p.Notes.Intents.Set(p.Latest.Name, p.IntentNote)
	p.started = time.Now()
	volume, err := p.send(ctx, call)
	answer := driver.Sort(err)
	if answer == lifecycle.Refused && sent(err) && classpolicy.MayCreateDespite(spec.Driver, status.Code(err).String()) {
		answer = lifecycle.Failed
	}
	var result request.Result
	if err == nil {
		if result, err = request.ReadResult(spec, volume); err != nil {
			answer = lifecycle.Failed
		}
	}
	if spec.InDoubt {
		p.Metrics.Replayed(answer)
	}

	p.livePV = nil
	p.observe() // Much may have happened during the call.
	if err != nil {
		p.VolumeChanged(cluster.ClassName(spec), nil)
		p.fail(ctx, v1alpha1.OperationCreateVolume, answer, err)
		return ctx.Err()
	}
	made := *spec
	made.VolumeHandle, made.Size, made.Volume = result.Handle, result.Size, result.Volume
	p.Memory = lifecycle.Memory{Called: true, Made: &made}
	p.VolumeChanged(cluster.ClassName(spec), controller.Topology(&made))
	klog.FromContext(ctx).V(2).Info("The driver has the volume", "handle", made.VolumeHandle)
	if standing.Unusable(&made) && p.view.ClaimWaits() {
		p.rebuff(&lifecycle.Setback{}, result.TooLarge)
		defect := cmp.Or(result.TooLarge, errors.New(standing.Defect(&made)))
		p.tellClaim(fmt.Sprintf("The driver returned an unusable volume (%v). It is deleted or held before any other try.", defect))
	}
	if cached := p.Ledger.Cached(p.Latest.Name); cached == nil || cached.UID != p.Latest.UID {
		return p.confirm(ctx) // A request that was set aside meanwhile must not get a PV.
	}
	return nil
}

func (p *pass) send(ctx context.Context, call request.Call) (driver.Volume, error) {
	announce := func() {}
	if p.view.ClaimWaits() && !p.Memory.Called {
		claim, name := controller.ClaimOf(&p.Latest.Spec), p.Latest.Spec.VolumeName
		announce = sync.OnceFunc(func() {
			p.Events.Normal(claim, controller.EventProvisioning, "The driver is asked for volume "+name)
		})
	}
	slow := time.AfterFunc(slowCall, announce)
	defer slow.Stop()
	volume, err := call.Send(ctx, p.Driver)
	if err != nil {
		announce()
	}
	return volume, err
}

// fail notes a failed try for the next decision, and tells a claim that waits.
func (p *pass) fail(ctx context.Context, operation v1alpha1.Operation, answer lifecycle.Answer, err error) {
	setback := lifecycle.Setback{Answer: answer, Failure: p.Failure(operation, err), Sent: operation == v1alpha1.OperationCreateVolume && sent(err)}
	klog.FromContext(ctx).Info("A try failed", "operation", operation, "answer", answer, "err", setback.Failure.Message)
	if p.view.ClaimWaits() && ctx.Err() == nil {
		p.tellClaim(fmt.Sprintf("%s failed: %s", operation, setback.Failure.Message))
		if judgesRequest(operation, err) {
			setback.Change = p.change(ctx, setback.Failure)
		}
	}
	p.view.Now, p.view.Memory = clock.Now(), p.Memory
	p.Memory = p.view.AfterSetback(setback, p.Backoff)
}

func sent(err error) bool { return !errors.Is(err, driver.ErrNotSent) }

// judgesRequest tells a failure that says something about the request from a
// passing one, after which the request must get its replay.
func judgesRequest(operation v1alpha1.Operation, err error) bool {
	switch operation {
	case v1alpha1.OperationCreateVolume:
		return sent(err)
	case v1alpha1.OperationReadSecret:
		return apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
	default:
		return false
	}
}

func (p *pass) tellClaim(message string) {
	spec := &p.Latest.Spec
	p.Metrics.ProvisionFailed(cluster.ClassName(spec), sourceKind(spec))
	p.Events.Warning(controller.ClaimOf(spec), controller.EventProvisioningFailed, message)
}

func sourceKind(spec *v1alpha1.IntentSpec) string {
	if spec.Source == nil {
		return ""
	}
	return string(spec.Source.Kind)
}

// rebuff tells the claim loop how long to wait before it records this request again.
// After an answer that was too large it never does: the next would be the same.
func (p *pass) rebuff(setback *lifecycle.Setback, tooLarge error) {
	spec := &p.Latest.Spec
	if spec.Claim == nil || spec.Class == nil || spec.Template == nil {
		return
	}
	basis := controller.Basis{Class: spec.Class.UID, AttributesClass: spec.Template.AttributesClassName, SelectedNode: spec.SelectedNode}
	p.Notes.EditClaim(spec.Claim.UID, func(note *controller.ClaimNote) {
		if note.Rebuffed != basis {
			note.Rebuffs = 0
		}
		note.Rebuffs++
		delay := p.Backoff.After(note.Rebuffs)
		if setback.Failure.Code == codes.InvalidArgument.String() && setback.Change == lifecycle.Unchanged {
			delay = p.Backoff.Max // The driver has said that this request can never work.
		}
		note.Rebuffed, note.RetryAt = basis, time.Now().Add(delay)
		if note.Refusal = nil; tooLarge != nil {
			note.Refusal = fmt.Errorf("%w; no other is made until the claim or its class is recreated, or the sidecar restarts; report this to the driver's authors", tooLarge)
		}
		note.Reschedule = setback.Change == lifecycle.Unschedulable
	})
}
