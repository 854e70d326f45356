package lifecycle_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

type volumeEdit = func(*lifecycle.VolumeView)

type volumeDecision struct {
	name  string
	given []volumeEdit
	want  lifecycle.VolumeAction
}

func with(edits ...volumeEdit) []volumeEdit { return edits }

func unconfirmed(v *lifecycle.VolumeView) { v.Confirmed = false }
func unreachable(v *lifecycle.VolumeView) { v.Reachable = false }
func attached(v *lifecycle.VolumeView)    { v.Attached = true }

func is(edit pvEdit) volumeEdit { return func(v *lifecycle.VolumeView) { edit(&v.PV) } }

func beside(edits ...pvEdit) volumeEdit {
	return func(v *lifecycle.VolumeView) { v.Others = append(v.Others, pv(append(edits, second)...)) }
}

// own gives the PV the intent of its name.
func own(edits ...edit) volumeEdit {
	return func(v *lifecycle.VolumeView) {
		if v.Named = view(edits...).Intent; v.Named.Spec.VolumeHandle != "" {
			v.Intents = append(v.Intents, v.Named)
		}
	}
}

func also(edits ...edit) volumeEdit {
	return func(v *lifecycle.VolumeView) { v.Intents = append(v.Intents, other(edits...)) }
}

func publishedAsSecond(v *lifecycle.View) {
	v.Intent.Spec.Published = &v1alpha1.Publication{Name: "second", UID: "second"}
}

func decideForVolume(t *testing.T, base lifecycle.PV, cases []volumeDecision) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			v := lifecycle.VolumeView{PV: base, Confirmed: true, Reachable: true}
			for _, edit := range c.given {
				edit(&v)
			}
			if got := lifecycle.NextForVolume(v).Action; got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestReclaim(t *testing.T) {
	phase := func(phase corev1.PersistentVolumePhase) volumeEdit {
		return is(func(p *lifecycle.PV) { p.Phase = phase })
	}
	decideForVolume(t, pv(released), []volumeDecision{
		{"with its intent", with(own(published)), lifecycle.Reclaim},
		{"with no intent", nil, lifecycle.Reclaim},
		{"deleted before its claim", with(is(terminating)), lifecycle.Reclaim},
		{"reads past the cache", with(unconfirmed), lifecycle.ConfirmVolume},
		{"Bound", with(phase(corev1.VolumeBound)), lifecycle.LeaveVolume},
		{"Bound and terminating", with(phase(corev1.VolumeBound), is(terminating)), lifecycle.LeaveVolume},
		{"Available", with(phase(corev1.VolumeAvailable)), lifecycle.LeaveVolume},
		{"Retain", with(is(kept), is(unfinalized)), lifecycle.LeaveVolume},
		{"terminating without the finalizer", with(is(terminating), is(unfinalized)), lifecycle.LeaveVolume},
		{"another node", with(unreachable), lifecycle.LeaveVolume},
		{"another node, terminating", with(unreachable, is(terminating)), lifecycle.LeaveVolume},
		{"attached", with(attached), lifecycle.AwaitDetach},
		{"intent has no handle yet", with(own(inDoubt)), lifecycle.LeaveVolume},
		{"intent is not published yet", with(own(handled)), lifecycle.LeaveVolume},
		{"orphan has the handle", with(also()), lifecycle.LeaveVolume},
		{"intent lags behind the policy", with(own(published, retaining)), lifecycle.Follow},
	})
}

func TestUnlink(t *testing.T) {
	decideForVolume(t, pv(released), []volumeDecision{
		{"PV in use", with(beside()), lifecycle.Unlink},
		{"retained PV", with(beside(released, kept)), lifecycle.Unlink},
		{"doomed PV", with(beside(released)), lifecycle.Reclaim},
		{"retained intent", with(also(publishedAsSecond, retaining)), lifecycle.Unlink},
		{"retained intent that is discarded", with(also(publishedAsSecond, retaining, discarded)), lifecycle.Reclaim},
		{"intent that lags behind a doomed PV", with(beside(released), also(publishedAsSecond, retaining)), lifecycle.Reclaim},
		{"reads past the cache", with(beside(), unconfirmed), lifecycle.ConfirmVolume},
		{"sharing is noted first", with(beside(), own(published)), lifecycle.Follow},
	})

	t.Run("keeps the intents of others", func(t *testing.T) {
		v := lifecycle.VolumeView{PV: pv(released), Confirmed: true, Reachable: true}
		own(published)(&v)
		also(publishedAsSecond, retaining)(&v)
		if step := lifecycle.NextForVolume(v); step.Action != lifecycle.Unlink || len(step.Intents) != 1 || step.Intents[0] != v.Named {
			t.Errorf("got %s of %d intents, want Unlink of the PV's own", step.Action, len(step.Intents))
		}
	})
}

func TestFinalizer(t *testing.T) {
	settled := own(published, retaining)
	decideForVolume(t, pv(kept), []volumeDecision{
		{"dropped under Retain", with(settled), lifecycle.DropFinalizer},
		{"reads past the cache", with(settled, unconfirmed), lifecycle.ConfirmVolume},
		{"is gone already", with(settled, is(unfinalized)), lifecycle.LeaveVolume},
		{"policy is noted first", with(own(published)), lifecycle.Follow},
		{"adopted first", nil, lifecycle.Adopt},
		{"static PV is not adopted", with(is(static)), lifecycle.DropFinalizer},
		{"intent has no handle yet", with(own(inDoubt)), lifecycle.LeaveVolume},
		{"intent is not published yet", with(own(handled)), lifecycle.LeaveVolume},
		{"restore is not noted yet", with(own(handled, publishedAsSecond, order(v1alpha1.ActionRestore))), lifecycle.LeaveVolume},
		{"another node", with(settled, unreachable), lifecycle.LeaveVolume},
		{"another node, terminating", with(settled, unreachable, is(terminating)), lifecycle.DropFinalizer},
	})
	decideForVolume(t, pv(), []volumeDecision{
		{"kept under Delete", with(own(published)), lifecycle.LeaveVolume},
		{"added under Delete", with(is(unfinalized)), lifecycle.AddFinalizer},
		{"dropped from a PV that will never be Released", with(own(published), is(terminating), is(func(p *lifecycle.PV) {
			p.Phase = corev1.VolumeAvailable
		})), lifecycle.DropFinalizer},
		{"not added while terminating", with(is(unfinalized), is(terminating)), lifecycle.LeaveVolume},
	})
}
