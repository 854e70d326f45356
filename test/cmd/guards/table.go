package main

import "slices"

// decision is a guard in package lifecycle, which that package's tables must notice.
func decision(name, file, text, without string) guard {
	return guard{name, "pkg/lifecycle/" + file, text, without, tests{suite{pkg: "./pkg/lifecycle"}, "."}}
}

// never is a decision's guard that a condition sets off.
func never(name, file, condition string) guard {
	return decision(name, file, condition, "(false && ("+condition+"))")
}

// always is a decision's guard that lets a step pass on a condition.
func always(name, file, condition string) guard {
	return decision(name, file, condition, "(true || ("+condition+"))")
}

// unconfirmed is a decision's step that must wait for a view read past the cache.
func unconfirmed(name, file, step string) guard {
	return decision(name, file, "v.confirmed("+step, "("+step)
}

// deletionGuards stand in front of the cleanup loop's DeleteVolume.
var deletionGuards = []guard{
	never("orphan: another node", "discard.go", `spec.Node != v.Policy.Node`),
	never("orphan: not due", "discard.go", `!due`),
	never("orphan: grace period", "discard.go", `v.Now.Before(at)`),
	decision("orphan: past the cache", "discard.go", `case !v.Confirmed:`, `case false:`),
	never("orphan: a PV has the handle", "discard.go", `len(v.Holders) > 0`),
	always("orphan: an intent has the handle", "discard.go", `!tracked(twin)`),
	never("orphan: an untracked twin is held", "orphan.go", `spec.Hold`),
	never("orphan: an untracked twin is being restored", "orphan.go", `spec.Order != nil`),
	always("orphan: a copy of an unusable volume is held", "discard.go", `!spec.Hold`),
	always("orphan: a copy of an unusable volume may hold data", "discard.go", `!v.MayHoldData(twin)`),
	always("orphan: a twin is due later", "discard.go", `!v.Now.Before(after.Time)`),
	always("orphan: a twin's status is old", "discard.go", `reported(twin)`),
	decision("orphan: the mark comes first", "discard.go", `if !spec.Discarded {`, `if false {`),
	never("orphan: no handle", "discard.go", `spec.VolumeHandle == ""`),
	always("orphan: an imported mark", "discard.go", `!v.Imported()`),
	never("orphan: published", "discard.go", `spec.Published != nil`),
	never("orphan: restore is ordered", "discard.go", `ordered(v.Intent, v1alpha1.ActionRestore)`),
	never("orphan: held", "discard.go", `v.hold() != ""`),
	always("orphan: unusable, but in use", "discard.go", `v.claimState() == claimWaiting`),
	never("orphan: the claim is not lost", "discard.go", `v.claimState() != claimLost`),
	never("orphan: a passing hold is stored", "discard.go", `reason != ""`),
	never("order: objections", "discard.go", `objection != ""`),
	always("order: this very object", "orders.go", `order.IntentUID == intent.UID`),
	always("order: this very action", "orders.go", `order.Action == action`),
	always("order: on hold", "orders.go", `!v.Intent.Spec.Hold`),
	never("order: a PV has the handle", "orders.go", `len(v.Holders) > 0`),
	never("order: the claim waits", "orders.go", `v.claimState() == claimWaiting`),
	never("order: another handle", "orders.go", `order.VolumeHandle != spec.VolumeHandle`),
	never("order: another intent's handle", "orders.go", `i >= 0`),
	decision("hold: the live class", "holds.go", `v.holdBy(v.Class), spec.HeldAs}`, `spec.HeldAs}`),
	decision("hold: a class that has gone", "holds.go", `v.holdBy(v.Class), spec.HeldAs}`, `v.holdBy(v.Class)}`),
	decision("hold: imported", "holds.go", `case v.Imported():`, `case false:`),
	never("hold: not provisioned", "holds.go", `spec.Origin != v1alpha1.OriginProvisioned`),
	never("hold: a copy", "holds.go", `!primary(v.Intent)`),
	never("hold: recorded reason", "holds.go", `!replayed(spec.HeldAs)`),
	never("hold: always shared", "holds.go", `terms.Sharing == v1alpha1.DataSharingAlways`),
	never("hold: another volume of the claim's name", "holds.go", `v.Namesake`),
	never("hold: another claim of the name", "holds.go", `v.claimState() == claimLost`),
	never("hold: by class", "holds.go", `terms.Orphan == v1alpha1.OrphanPolicyHold`),
	never("hold: by operator", "holds.go", `spec.Hold`),
	never("hold: by flag", "holds.go", `v.Policy.OrphanPolicy == v1alpha1.OrphanPolicyHold`),
	never("hold: Retain", "holds.go", `terms.Reclaim != corev1.PersistentVolumeReclaimDelete`),
	decision("hold: Velero's label", "holds.go", `return restored ||`, `return false && restored ||`),
	never("hold: another cluster", "holds.go", `intent.Spec.ClusterID != v.Policy.ClusterID`),
	never("hold: created late", "holds.go", `intent.CreationTimestamp.Sub(intent.Spec.RecordedAt.Time) > restoreGap`),
	never("hold: a rival", "holds.go", `v.Policy.RivalUntil.After(attended)`),
	never("hold: unattended", "holds.go", `v.Now.Sub(attended) > unattendedLimit`),
	never("hold: a PV made by hand", "next.go", `!v.Named.Foreign`),
	never("hold: the claim was bound", "next.go", `state == claimServed`),
	unconfirmed("loss: past the cache", "orphan.go", `Step{Action: Report`),
}

// volumeGuards stand in front of Reclaim, Unlink and DropFinalizer.
var volumeGuards = []guard{
	always("PV: Released", "view.go", `pv.Phase == corev1.VolumeReleased`),
	always("PV: policy Delete", "view.go", `pv.Policy == corev1.PersistentVolumeReclaimDelete`),
	never("PV: past the cache", "volume.go", `!v.Confirmed`),
	never("PV: another node", "volume.go", `!v.Reachable && (!keeps || !pv.Terminating)`),
	never("PV: the policy is noted first", "volume.go", `spec.ReclaimPolicy != v.PV.Policy`),
	never("PV: sharing is noted first", "volume.go", `shared != published.Shared`),
	never("PV: its intent has no handle yet", "volume.go", `answers(v.PV, v.Named, false)`),
	decision("PV: its intent is not published yet", "volume.go", `return intent.Name == v.PV.Name || v.PV.Doomed()`, `return v.PV.Doomed()`),
	decision("PV: an orphan has the handle", "volume.go", `return intent.Name == v.PV.Name || v.PV.Doomed()`, `return intent.Name == v.PV.Name`),
	never("PV: a restore is not noted yet", "volume.go", `ordered(intent, v1alpha1.ActionRestore)`),
	never("PV: adopted first", "volume.go", `v.NeedsIntent()`),
	decision("PV: the finalizer stays under Delete", "volume.go", `case keeps && pv.Finalized:`, `case pv.Finalized && !pv.Doomed():`),
	never("PV: doomed", "volume.go", `!pv.Doomed()`),
	decision("PV: terminating without the finalizer", "volume.go", ` || pv.Terminating && !pv.Finalized:`, `:`),
	never("PV: attached", "volume.go", `v.Attached`),
	never("PV: another PV has the handle", "volume.go", `!other.Doomed()`),
	always("PV: a retained intent has the handle", "volume.go", `!retains(intent)`),
	decision("PV: Unlink spares other intents", "volume.go", `Action: Unlink, Intents: own`, `Action: Unlink, Intents: v.Intents`),
}

// intentGuards stand in front of Call, which can destroy a volume, of CreatePV, and of Close.
var intentGuards = []guard{
	never("call: another node", "next.go", `spec.Node != v.Policy.Node`),
	decision("call: discarded", "next.go", `case spec.Discarded:`, `case false:`),
	decision("call: held", "next.go", `open(v.Intent) && spec.HeldAs == ""`, `open(v.Intent)`),
	decision("call: a copy", "view.go", `return primary(intent) && `, `return `),
	always("call: not provisioned", "view.go", `intent.Spec.Origin == v1alpha1.OriginProvisioned`),
	never("call: the name has a PV", "pending.go", `v.Named != nil`),
	never("call: the intent has a handle", "pending.go", `spec.VolumeHandle != ""`),
	never("call: the recorder's turn", "pending.go", `v.Now.Before(until)`),
	never("call: doubt comes first", "pending.go", `!v.certain() && !v.Intent.Spec.InDoubt`),
	never("call: prepared", "pending.go", `!v.Memory.Prepared`),
	unconfirmed("call: past the cache", "pending.go", `Step{Action: Call}`),
	decision("replay: the name has a PV", "orphan.go", `if v.Named == nil && `, `if `),
	never("replay: time is up", "orphan.go", `!v.Now.Before(deadline)`),
	never("replay: held", "orphan.go", `!v.replayable()`),
	never("replay: not open", "orphan.go", `!open(v.Intent)`),
	never("replay: the PV was lost", "orphan.go", `v.Intent.Spec.HeldAs == v1alpha1.ReasonPersistentVolumeLost`),
	decision("create PV: the name is taken", "next.go", `case v.Named == nil && v.claimState()`, `case v.claimState()`),
	decision("create PV: the claim waits", "next.go", `v.claimState() == claimWaiting && !defective(made)`, `!defective(made)`),
	always("create PV: unusable", "next.go", `!defective(made)`),
	always("create PV: unusable, as stored", "next.go", `!defective(spec)`),
	decision("create PV: held", "next.go", `spec.HeldAs == "" && v.Memory.Setback == nil`, `v.Memory.Setback == nil`),
	unconfirmed("create PV: past the cache", "pending.go", `Step{Action: CreatePV`),
	decision("close: recorded by this process", "memory.go", `return v.Memory.Certain && `, `return `),
	always("close: in doubt", "memory.go", `!v.Intent.Spec.InDoubt`),
	always("close: has a handle", "memory.go", `v.Intent.Spec.VolumeHandle == ""`),
	always("close: doubt is sticky", "memory.go", `setback.Answer == driver.Refused`),
	unconfirmed("close: an orphan's PV, past the cache", "orphan.go", `closeIntent("PersistentVolume`),
	unconfirmed("close: untracked, past the cache", "orphan.go", `closeIntent("another`),
	unconfirmed("close: an imported mark, past the cache", "next.go", `closeIntent(`),
	decision("call: a late first call", "pending.go", `IfUnchanged: !v.Confirmed`, `IfUnchanged: false`),
	unconfirmed("close: taken over, past the cache", "published.go", `closeIntent(`),
	always("close: a PV of another node", "orphan.go", `!pv.Elsewhere`),
	never("close: twins close each other", "discard.go", `!reported(v.Intent)`),
	never("close: the other PV is going", "published.go", `pv.Terminating`),
	never("close: the other PV is doomed", "published.go", `pv.Phase != corev1.VolumeBound`),
	always("close: the other PV is older", "published.go", `pv.Created.After(status.PhaseChangedAt.Add(clockSkew))`),
	decision("close: the other PV is newer only by the clocks", "published.go", `clockSkew = time.Minute`, `clockSkew = 0`),
	always("close: shared", "published.go", `!published.Shared`),
}

var allGuards = slices.Concat(deletionGuards, volumeGuards, intentGuards, readGuards, loopGuards)
