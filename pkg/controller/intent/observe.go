package intent

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/observe"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// observe builds the view from the caches, and from what this pass knows better.
func (p *pass) observe() {
	p.refresh(p.Ledger.Cached(p.Latest.Name))
	handle := lifecycle.Handle(p.Latest, p.Memory)
	facts := p.Observer.Cached(p.Latest, handle, p.Seen)
	if facts.Claim == nil {
		facts.Claim = p.liveClaim
	}
	if p.livePV != nil {
		p.Observer.Replace(&facts, pvspec.IDWith(&p.Latest.Spec, handle), p.livePV.Name, p.livePV)
	}
	p.setView(facts)
}

// confirm builds the view from uncached reads.
func (p *pass) confirm(ctx context.Context) error {
	handle, order := lifecycle.Handle(p.Latest, p.Memory), p.Latest.Spec.Order
	facts, err := p.Observer.Live(ctx, p.Latest, handle, p.Seen, search(p.Latest))
	if errors.Is(err, observe.ErrGone) {
		p.gone = true
		if err = p.recordCopyOf(ctx, p.UnrecordedVolume()); err == nil {
			p.Memory.UnstoredResult = nil
		}
		return err
	} else if err != nil {
		return err
	}
	// An order that is new to us has not been searched for.
	facts.Confirmed = equality.Semantic.DeepEqual(order, facts.Intent.Spec.Order)
	p.Latest, p.livePV, p.liveClaim = facts.Intent, nil, nil
	if pv := cmp.Or(facts.PV(), facts.NamedPV); pv != nil {
		p.livePV = pv.PersistentVolume
	}
	if p.Cluster.Claim(cluster.ClaimKey(&p.Latest.Spec)) == nil {
		p.liveClaim = facts.Claim
	}
	p.setView(facts)
	return nil
}

// search asks for listings if there is an order, since its effect cannot be taken back. Where only
// the deletion of a known volume is left to do, the gate has its own checks.
func search(intent *standing.Intent) observe.Search {
	hasHandle, order := standing.StageOf(intent).HasHandle(), intent.Spec.Order
	if order == nil || order.Action == v1alpha1.ActionRetry || order.Action == v1alpha1.ActionDelete && hasHandle {
		return observe.Search{}
	}
	return observe.Search{
		Intents: !hasHandle && order.VolumeHandle != "",
		PVsFor:  fmt.Sprint(order.Action, order.IssuedAt.UnixMicro()),
	}
}

func (p *pass) setView(facts standing.Facts) {
	p.Seen = facts.Seen
	p.Seen.ClaimWaiting = p.Seen.ClaimWaiting || facts.ClaimState() == standing.ClaimWaiting
	facts.Seen = p.Seen
	p.view = lifecycle.View{Facts: facts, Memory: p.Memory}
	spec := &p.Latest.Spec
	if spec.Claim == nil || facts.Stage().HadPV() {
		return
	}
	for _, other := range p.Ledger.OfClaim(cluster.ClaimKey(spec)) {
		if other.Spec.Origin == v1alpha1.OriginSuperseded && other.Spec.Claim.UID == spec.Claim.UID && other.Name != copyName(spec) {
			p.view.Copies++
		}
	}
}
