package intent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/events"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// slowCall is how long a call may take before its claim is told that it is under way.
const slowCall = time.Second

// prepare checks that the request is still wanted, reads the secret and protects the source.
func (p *pass) prepare(ctx context.Context) {
	spec := &p.Latest.Spec
	if p.Memory.RequestOutdated = p.view.ClaimWaits() && !p.Memory.CreatedNothing && p.edited(ctx); p.Memory.RequestOutdated {
		return
	}
	secret, err := request.ReadSecret(ctx, p.Client, spec.SecretRef)
	if err == nil {
		p.Secret = secret
	} else if p.Secret == nil {
		p.fail(ctx, v1alpha1.OperationReadSecret, lifecycle.Refused, err)
		return
	}
	if _, cloning := ledger.SourceKey(p.Latest); cloning && !p.ProtectsSource {
		err := p.protectSource(ctx, p.Latest)
		// A request in doubt is replayed even so: the clone may exist already.
		if err != nil && (!errors.Is(err, errSourceGone) || p.view.Stage() != standing.StageInDoubt) {
			p.fail(ctx, v1alpha1.OperationProtectSource, lifecycle.Refused, err)
			return
		}
		p.ProtectsSource = err == nil
	}
	p.Memory.Prepared = true
}

// call sends CreateVolume, and leaves the outcome in memory for the next decision.
func (p *pass) call(ctx context.Context) error {
	spec := &p.Latest.Spec
	if p.view.CallMakesSecondVolume() {
		if err := p.recordCopyOf(ctx, spec); err != nil {
			return err
		}
	}
	call, err := request.NewCall(spec, p.Secret)
	if err != nil {
		p.fail(ctx, v1alpha1.OperationCreateVolume, lifecycle.Refused, err)
		return nil
	}
	// While the call is out, no other loop may take the intent for idle, or its source for unprotected.
	p.Notes.Intents.Set(p.Latest.Name, p.IntentNote)
	p.started = time.Now()
	volume, err := p.send(ctx, call)
	answer := classify(spec.Driver, err)
	var result request.Result
	if err == nil {
		if result, err = request.ReadResult(spec, volume); err != nil {
			answer = lifecycle.Failed
		}
	}
	if p.view.Stage() == standing.StageInDoubt {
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
	p.Memory = lifecycle.Memory{Called: true, UnstoredResult: &made}
	p.VolumeChanged(cluster.ClassName(spec), controller.Topology(&made))
	klog.FromContext(ctx).V(2).Info("The driver has the volume", "handle", made.VolumeHandle)
	if standing.Unusable(&made) && p.view.ClaimWaits() {
		p.noteRefusal(&lifecycle.FailedTry{}, result.TooLarge)
		defect := cmp.Or(result.TooLarge, errors.New(standing.Defect(&made)))
		p.warnClaim(fmt.Sprintf("The driver returned an unusable volume (%v). It is deleted or held before any other try.", defect))
	}
	if cached := p.Ledger.Cached(p.Latest.Name); cached == nil || cached.UID != p.Latest.UID {
		return p.confirm(ctx) // A request that was superseded meanwhile must not get a PV.
	}
	return nil
}

func (p *pass) send(ctx context.Context, call request.Call) (driver.Volume, error) {
	announce := func() {}
	if p.view.ClaimWaits() && !p.Memory.Called {
		claim, name := events.ClaimOf(&p.Latest.Spec), p.Latest.Spec.VolumeName
		announce = sync.OnceFunc(func() {
			p.Events.Normal(claim, events.Provisioning, "The driver is asked for volume "+name)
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
