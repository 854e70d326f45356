// Package intent drives each intent to Bound, Orphaned or Retained.
//
// It is the only caller of CreateVolume and the only creator of PVs. It never
// deletes a volume.
package intent

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/fair"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/observe"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// reportWorkers is few, so that reports hold few places in the rate limiter's line.
const reportWorkers = 4

type reconciler struct {
	*controller.Env
	reports *controller.Backlog
	start   sync.Once
	// sourceWrites is keyed by the UID of a source claim.
	sourceWrites cluster.Batch[struct{}]
}

// Setup adds the intent loop to a manager.
func Setup(mgr manager.Manager, env *controller.Env) error {
	r := &reconciler{Env: env}
	r.reports = env.NewBacklog("reports", reportWorkers, r.reportBound)
	if err := mgr.Add(r.reports); err != nil {
		return err
	}
	ofPV := func(pv *corev1.PersistentVolume) []reconcile.Request { return controller.Requests(r.Ledger.Of(pv)) }
	return env.Add(mgr, controller.Loop{Name: "intents", Workers: env.Workers, FirstRetry: env.APIRetry(), Owner: r.owner}, r,
		controller.Watch(mgr, &standing.Intent{}, func(intent *standing.Intent) []reconcile.Request {
			// The request that replaced a copy may be waiting for that to go.
			return append(controller.Requests(r.Ledger.WithHandle(pvspec.ID(&intent.Spec))), controller.Named(intent.Name), controller.Named(intent.Spec.VolumeName))
		}),
		controller.Watch(mgr, &corev1.PersistentVolumeClaim{}, func(claim *corev1.PersistentVolumeClaim) []reconcile.Request {
			if r.reportsWaitFor(claim) {
				r.Traffic.Note()
			}
			intents := r.Ledger.OfClaim(client.ObjectKeyFromObject(claim))
			r.Passing.Claim(claim, intents)
			return controller.Requests(intents)
		}),
		controller.Watch(mgr, &corev1.PersistentVolume{}, func(pv *corev1.PersistentVolume) []reconcile.Request {
			return controller.Requests(append(r.Ledger.Of(pv), r.Passing.PV(pv)...))
		}),
		controller.Watch(mgr, &storagev1.StorageClass{}, func(class *storagev1.StorageClass) []reconcile.Request {
			return controller.Requests(r.Ledger.OfClass(class.Name))
		}),
		env.WatchDelays(mgr, ofPV),
		env.WatchPauses(mgr, ofPV, func(intent *standing.Intent) []reconcile.Request {
			return []reconcile.Request{controller.Named(intent.Name)}
		}),
	)
}

// owner lets waiting claims go before orphans. An intent that has had a PV makes no
// call, so those share one turn, and never wait behind a namespace's slow calls.
func (r *reconciler) owner(req reconcile.Request) fair.Owner {
	intent := r.Ledger.Cached(req.Name)
	if intent == nil || !standing.StageOf(intent).Open() {
		return fair.Owner{}
	}
	return fair.Owner{Namespace: cluster.ClaimKey(&intent.Spec).Namespace, Background: intent.Status.Phase == v1alpha1.PhaseOrphaned}
}

// reportsWaitFor reports whether a change to a claim shows the binder at work on ours.
func (r *reconciler) reportsWaitFor(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName == "" && r.Builder.ServesClaim(claim)
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	r.start.Do(func() { r.holdForStaticPVs(ctx) })
	note, _ := r.Notes.Intents.Get(req.Name)
	cached := r.Ledger.Cached(req.Name)
	if note.Latest != nil && (cached == nil || cached.UID != note.Latest.UID) {
		if err := r.recordStray(ctx, note.Stray()); err != nil {
			return reconcile.Result{}, err
		}
		r.Notes.Intents.Delete(req.Name)
		note = controller.IntentNote{}
	}
	if cached == nil {
		return reconcile.Result{}, nil
	}
	if secret, ours := r.Notes.TakeOver(cached); ours {
		_, cloning := ledger.SourceKey(cached)
		note.Secret = secret
		note.Memory = lifecycle.Memory{Certain: true, Prepared: !cloning}
		note.Seen.ClaimWaiting = true
	}

	p := &pass{reconciler: r, IntentNote: note, started: time.Now()}
	p.refresh(cached)
	defer p.save(cached)
	return p.run(ctx)
}

// pass is one run of the loop for one intent.
type pass struct {
	*reconciler
	controller.IntentNote
	view lifecycle.View
	// livePV is the named PV as just created or read, which the cache may lack.
	livePV *corev1.PersistentVolume
	// unlisted is the claim as just read, if the cache has none of its name.
	unlisted *standing.Claim
	// gone means that the intent was deleted.
	gone bool
	// started is when the present try began.
	started time.Time
}

func (p *pass) run(ctx context.Context) (reconcile.Result, error) {
	p.observe()
	for range controller.MaxSteps {
		if p.Latest.Unreadable != "" {
			p.leaveAlone(ctx)
			return reconcile.Result{}, nil
		}
		step := lifecycle.Next(p.view)
		err := p.act(ctx, step)
		if ledger.Outdated(err) {
			step, err = lifecycle.Step{Action: lifecycle.Confirm}, p.confirm(ctx)
		}
		if errors.Is(err, observe.ErrAskAgain) {
			return controller.Until(p.view.Now), nil
		}
		if err != nil && ctx.Err() == nil {
			p.tellOf(err, step)
		}
		switch {
		case err != nil || p.gone:
			return reconcile.Result{}, err
		case step.Action == lifecycle.Rest:
			return controller.Until(step.Until), nil
		case step.Action != lifecycle.Confirm:
			p.observe()
		}
	}
	return reconcile.Result{}, controller.ErrUnsettled
}

// refresh takes a version of the intent unless the one in hand is newer.
func (p *pass) refresh(intent *standing.Intent) {
	if p.Latest == nil {
		p.Latest = intent
	} else if intent != nil && intent.UID == p.Latest.UID {
		if order, err := resourceversion.CompareResourceVersion(intent.ResourceVersion, p.Latest.ResourceVersion); err != nil || order >= 0 {
			p.Latest = intent
		}
	}
}

// save keeps the note, unless the intent is settled and the cache has caught up:
// there is a Bound intent for every volume, and those must cost nothing.
func (p *pass) save(cached *standing.Intent) {
	if standing.StageOf(p.Latest).HadPV() {
		// Should the intent ever be open again, etcd has been put back.
		p.Secret, p.Seen = nil, standing.Seen{OwnPV: true}
		if p.Latest == cached && p.Memory.Made == nil {
			p.Notes.Intents.Delete(cached.Name)
			return
		}
	}
	// A secret read for a call that was then not made is read afresh for the next.
	p.Memory.Prepared, p.Memory.Edited = false, false
	p.Notes.Intents.Set(cached.Name, p.IntentNote)
}
