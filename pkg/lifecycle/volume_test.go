package lifecycle_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

func TestNextForVolume(t *testing.T) {
	following := func(edits ...pvEdit) *standing.Intent { return view(handled, follows(edits...)).Intent }
	unbound := func(p *standing.PV) { p.Status.Phase = corev1.VolumeAvailable }
	for name, c := range map[string]struct {
		pv         standing.PV
		intent     *standing.Intent
		unanswered bool
		want       lifecycle.VolumeAction
	}{
		"in order":                         {pv: pv(), intent: following(), want: lifecycle.LeaveVolume},
		"lacks the finalizer":              {pv: pv(unfinalized), intent: following(), want: lifecycle.AddFinalizer},
		"another node's":                   {pv: pv(unfinalized, elsewhere), want: lifecycle.LeaveVolume},
		"retained":                         {pv: pv(kept), intent: following(kept), want: lifecycle.DropFinalizer},
		"retained on a node that is gone":  {pv: pv(kept, elsewhere, terminating), intent: following(kept), want: lifecycle.DropFinalizer},
		"its intent has the old policy":    {pv: pv(kept), intent: following(), want: lifecycle.LeaveVolume},
		"its intent has yet to publish":    {pv: pv(kept, terminating), intent: view().Intent, want: lifecycle.LeaveVolume},
		"deleted before it is bound":       {pv: pv(unbound, terminating), intent: following(), want: lifecycle.DropFinalizer},
		"deleted while Released":           {pv: pv(released, terminating), intent: following(), want: lifecycle.LeaveVolume},
		"no intent":                        {pv: pv(), want: lifecycle.AdoptLater},
		"no intent, and about to be free":  {pv: pv(kept), want: lifecycle.Adopt},
		"no intent, and left to the gate":  {pv: pv(released), want: lifecycle.LeaveVolume},
		"its volume has a retained intent": {pv: pv(second, unbound), intent: following(kept), want: lifecycle.LeaveVolume},
		"static":                           {pv: pv(static), want: lifecycle.LeaveVolume},
		"static, beside a call in doubt":   {pv: pv(static), unanswered: true, want: lifecycle.Adopt},
	} {
		v := lifecycle.VolumeView{PV: c.pv, Confirmed: true, MayMatchRequest: c.unanswered}
		if c.intent != nil {
			v.Intents = append(v.Intents, c.intent)
		}
		if got := lifecycle.NextForVolume(v); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
		v.Confirmed = false
		if got := lifecycle.NextForVolume(v); got == lifecycle.DropFinalizer || got == lifecycle.Adopt {
			t.Errorf("%s: got %s on the cache's word", name, got)
		}
	}
}
