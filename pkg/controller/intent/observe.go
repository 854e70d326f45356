package intent

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
)

// observe builds the view from the caches, and from what this pass knows better.
func (p *pass) observe() {
	p.refresh(p.Ledger.Cached(p.Latest.Name))
	p.view = p.Observe(p.Latest, p.Memory)
	if p.view.Claim == nil {
		p.view.Claim = p.unlisted
	}
	if p.seen != nil {
		p.overlay(p.seen.Name, p.seen)
	}
	p.complete()
}

// confirm builds the view past the caches. The PV is read last, since it is what
// must not exist when CreateVolume is repeated.
func (p *pass) confirm(ctx context.Context) error {
	intent, err := p.Ledger.Live(ctx, p.Latest.Name)
	if err != nil {
		return err
	}
	if intent == nil || intent.UID != p.Latest.UID {
		p.gone = true
		if err := p.recordStray(ctx, p.Stray()); err != nil {
			return err
		}
		p.Memory.Made = nil
		return nil
	}
	p.Latest = intent
	p.view = p.Observe(intent, p.Memory)

	claim, err := p.Cluster.LiveClaim(ctx, cluster.ClaimKey(&intent.Spec))
	if err != nil {
		return err
	}
	if p.unlisted = nil; p.view.Claim == nil {
		p.unlisted = cluster.ClaimFacts(claim)
	}
	p.view.Claim = cluster.ClaimFacts(claim)
	if order := intent.Spec.Order; order != nil && order.Action != v1alpha1.ActionRetry || intent.Spec.Origin == v1alpha1.OriginAudit && intent.Spec.Published == nil {
		if err := p.confirmHandle(ctx); err != nil {
			return err
		}
	}
	named := lifecycle.PVName(intent)
	for _, holder := range slices.Clone(p.view.Holders) {
		if holder.Name != named {
			pv, err := p.Cluster.LiveVolume(ctx, holder.Name)
			if err != nil {
				return err
			}
			p.overlay(holder.Name, pv)
		}
	}
	if p.seen, err = p.Cluster.LiveVolume(ctx, named); err != nil {
		return err
	}
	p.overlay(named, p.seen)
	p.view.Confirmed = true
	p.complete()
	return nil
}

// confirmHandle looks for everything that has the handle of an order or of a
// finding. What comes of those cannot be taken back, so the caches are not trusted to be complete.
func (p *pass) confirmHandle(ctx context.Context) error {
	id := controller.VolumeID(p.Latest, p.Memory)
	if id.Handle == "" {
		return nil
	}
	twins, err := p.Ledger.LiveWithHandle(ctx, id)
	if err != nil {
		return err
	}
	findings, err := p.Cluster.Census(ctx, cluster.Question{Volume: id})
	p.view.Twins, p.view.Holders = controller.Others(twins, p.Latest), findings.Holders
	return err
}

// overlay puts a PV, or its absence, in place of the cached one of that name.
func (p *pass) overlay(name string, pv *corev1.PersistentVolume) {
	facts := p.Cluster.VolumeFacts(pv)
	if name == lifecycle.PVName(p.Latest) {
		p.view.Named = facts
	}
	p.view.Holders = slices.DeleteFunc(p.view.Holders, func(holder lifecycle.PV) bool { return holder.Name == name })
	if pv != nil && controller.VolumeID(p.Latest, p.Memory).Same(request.IDOf(pv)) {
		p.view.Holders = append(p.view.Holders, *facts)
	}
}

func (p *pass) complete() {
	spec := &p.Latest.Spec
	p.Memory.SawClaim = p.Memory.SawClaim || p.view.SeesClaim()
	p.view.Memory = p.Memory
	if spec.Claim == nil || spec.Published != nil {
		return
	}
	for _, other := range p.Ledger.OfClaim(cluster.ClaimKey(spec)) {
		if other.Spec.Origin == v1alpha1.OriginSuperseded && other.Spec.Claim.UID == spec.Claim.UID && other.Name != asideName(spec) {
			p.view.Copies++
		}
	}
}
