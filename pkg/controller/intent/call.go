package intent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/controller/source"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
)

// slowCall is how long a call may take before its claim is told that it is under way.
const slowCall = time.Second

func (p *pass) prepare(ctx context.Context) {
	spec := &p.Latest.Spec
	secret, err := request.ReadSecret(ctx, p.Client, spec.SecretRef)
	if err == nil {
		p.Secret = secret
	} else if p.Secret == nil {
		p.fail(ctx, v1alpha1.OperationReadSecret, driver.Refused, err)
		return
	}
	if _, cloning := ledger.SourceKey(p.Latest); cloning && !p.HoldsSource {
		err := source.Hold(ctx, p.Env, p.Latest)
		// A request in doubt is replayed even so: the clone may exist already.
		if err != nil && (!errors.Is(err, source.ErrGone) || !spec.InDoubt) {
			p.fail(ctx, v1alpha1.OperationProtectSource, driver.Refused, err)
			return
		}
		p.HoldsSource = err == nil
	}
	p.Memory.Prepared = true
}

func (p *pass) call(ctx context.Context) error {
	spec := &p.Latest.Spec
	req, err := request.CreateVolume(spec, p.Secret)
	if err != nil {
		p.fail(ctx, v1alpha1.OperationCreateVolume, driver.Refused, err)
		return nil
	}
	// While the call is out, no other loop may take the intent for idle or unheld.
	p.Notes.Intents.Set(p.Latest.Name, p.IntentNote)
	p.started = time.Now()
	volume, err := p.send(ctx, req)
	answer := driver.Sort(err)
	var result request.Result
	if err == nil {
		if result, err = request.ReadResult(spec, volume); err != nil {
			answer = driver.Failed
		}
	}
	if spec.InDoubt {
		p.Metrics.Replayed(answer)
	}

	p.seen = nil
	p.observe() // Much may have happened during the call.
	if err != nil {
		p.VolumeChanged(cluster.ClassName(spec), nil)
		p.fail(ctx, v1alpha1.OperationCreateVolume, answer, err)
		return ctx.Err()
	}
	made := *spec
	made.VolumeHandle, made.Size, made.Volume = result.Handle, result.Size, result.Volume
	p.Memory = p.view.AfterSuccess(&made)
	p.VolumeChanged(cluster.ClassName(spec), controller.Topology(&made))
	klog.FromContext(ctx).V(2).Info("The driver has the volume", "handle", made.VolumeHandle)
	if made.Volume != nil && made.Volume.Defect != "" && p.view.SeesClaim() {
		p.rebuff(&lifecycle.Setback{})
		p.tellClaim(fmt.Sprintf("The driver returned an unusable volume (%s). The next try follows its deletion.", made.Volume.Defect))
	}
	if cached := p.Ledger.Cached(p.Latest.Name); cached == nil || cached.UID != p.Latest.UID {
		return p.confirm(ctx) // A request that was set aside meanwhile must not get a PV.
	}
	return nil
}

func (p *pass) send(ctx context.Context, req *csi.CreateVolumeRequest) (*csi.Volume, error) {
	announce := func() {}
	if p.view.SeesClaim() {
		claim := controller.ClaimOf(&p.Latest.Spec)
		announce = sync.OnceFunc(func() {
			p.Events.Normal(claim, controller.EventProvisioning, "The driver is asked for volume "+req.GetName())
		})
	}
	slow := time.AfterFunc(slowCall, announce)
	defer slow.Stop()
	volume, err := p.Driver.CreateVolume(ctx, controller.Target(p.Latest), req)
	if err != nil {
		announce()
	}
	return volume, err
}

// fail notes a failed try for the next decision, and tells a claim that waits.
func (p *pass) fail(ctx context.Context, operation v1alpha1.Operation, answer driver.Answer, err error) {
	setback := lifecycle.Setback{Answer: answer, Failure: p.Failure(operation, err)}
	klog.FromContext(ctx).Info("A try failed", "operation", operation, "answer", answer, "err", setback.Failure.Message)
	if p.view.SeesClaim() && ctx.Err() == nil {
		p.tellClaim(fmt.Sprintf("%s failed: %s", operation, setback.Failure.Message))
		if judgesRequest(operation, err) {
			setback.Change = p.change(ctx, setback.Failure)
		}
	}
	p.view.Now, p.view.Memory = time.Now(), p.Memory
	p.Memory = p.view.AfterSetback(setback, p.Backoff)
}

// judgesRequest tells a failure that says something about the request from a
// passing one, after which the request must get its replay.
func judgesRequest(operation v1alpha1.Operation, err error) bool {
	switch operation {
	case v1alpha1.OperationCreateVolume:
		return !errors.Is(err, driver.ErrNotSent)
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

// change compares the request with the one that its claim would get now.
func (p *pass) change(ctx context.Context, failure v1alpha1.Failure) lifecycle.Change {
	spec := &p.Latest.Spec
	if failure.Code == codes.ResourceExhausted.String() && spec.SelectedNode != "" && p.Builder.UsesTopology() {
		return lifecycle.Unschedulable
	}
	class, claim := p.Cluster.Class(cluster.ClassName(spec)), p.Cluster.Claim(cluster.ClaimKey(spec))
	if class != nil && !p.Builder.ServesClass(class) {
		return lifecycle.Replaced
	}
	if claim == nil || claim.UID != spec.Claim.UID || claim.Spec.VolumeName != "" {
		return lifecycle.Unchanged
	}
	if request.SelectedNode(claim) != spec.SelectedNode {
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
	return map[request.Drift]lifecycle.Change{request.DriftMinor: lifecycle.Drifted, request.DriftMajor: lifecycle.Replaced}[request.Compare(spec, rebuilt)]
}

// rebuff tells the claim loop how long to wait before it records this request again.
func (p *pass) rebuff(setback *lifecycle.Setback) {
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
		note.Reschedule = setback.Change == lifecycle.Unschedulable
	})
}
