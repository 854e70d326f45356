package lifecycle_test

import (
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

func nextDeletion(v lifecycle.View) lifecycle.Step { return lifecycle.NextDeletion(v.Facts) }

// Each case takes one thing from an orphan that is due, so each condition of the proof has its own.
func TestOrphanIsDeletedOnlyOnProof(t *testing.T) {
	with := func(change func(*v1alpha1.IntentSpec)) edit {
		return func(v *lifecycle.View) { change(&v.Intent.Spec) }
	}
	restarted := func(v *lifecycle.View) { v.Seen.Since = now }
	decide(t, nextDeletion, all(handled, lost(2*time.Minute)), []decision{
		{"all is shown", all(), "DeleteVolume"},
		{"says the cache", cached, "Confirm"},
		{"claim recreated", recreated, "DeleteVolume"},
		{"class gone", func(v *lifecycle.View) { v.Class = nil }, "DeleteVolume"},
		{"marked already", discarded, "DeleteVolume"},

		{"no handle", with(func(s *v1alpha1.IntentSpec) { s.VolumeHandle = "" }), "Wait"},
		{"another node's", otherNode, "Wait"},
		{"operator's hold", onHold, "Wait"},
		{"ordered restored", order(v1alpha1.ActionRestore), "Wait"},
		{"claim waits", waiting, "Wait"},
		{"loss not noted", func(v *lifecycle.View) { v.Intent.Status.ClaimLostAt = nil }, "Wait"},
		{"grace period", lost(time.Second), "Wait"},
		{"grace period, after a long wait", all(lost(time.Second), func(v *lifecycle.View) { v.Seen.Since = ago(5 * time.Minute).Time }), "Wait"},
		{"a restart gives a full grace period", restarted, "Wait"},

		{"found by the audit", origin(v1alpha1.OriginAudit), "Wait"},
		{"superseded", origin(v1alpha1.OriginSuperseded), "Wait"},
		{"suffixed", suffixed, "Wait"},
		{"another cluster's", imported, "WriteSpec Imported"},
		{"created late", func(v *lifecycle.View) { v.Intent.CreationTimestamp = metav1.NewTime(now) }, "WriteSpec Imported"},
		{"restored by Velero", func(v *lifecycle.View) { v.Intent.Labels = map[string]string{"velero.io/restore-name": "nightly"} }, "WriteSpec Imported"},
		{"created by kubectl", func(v *lifecycle.View) {
			v.Intent.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl-create", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:recordedAt":{}}}`)}}
		}, "WriteSpec Imported"},

		{"published", published, "Wait"},
		{"its PV came and went", func(v *lifecycle.View) { v.Seen.OwnPV = true }, "WriteSpec PersistentVolumeLost"},
		{"its claim was bound", boundTo(name), "WriteSpec PersistentVolumeLost"},
		{"attached", func(v *lifecycle.View) { v.Attached = true }, "WriteSpec PersistentVolumeLost"},
		{"claim bound elsewhere", boundTo("rescue"), "WriteSpec ClaimBoundElsewhere"},
		{"a PV has its name", named(otherDriver), "WriteSpec StaticPersistentVolume"},
		{"a PV has its handle", holder(second, static), "WriteSpec StaticPersistentVolume"},
		{"a PV has its folder", mentioned, "WriteSpec StaticPersistentVolume"},
		{"the claim asked for an import", func(v *lifecycle.View) { v.Seen.Import = true }, "WriteSpec SharedData"},
		{"a path had its ID before that was known", func(v *lifecycle.View) { v.Intent.Spec.StaticIDs = []string{v.Intent.Spec.VolumeHandle} }, "WriteSpec StaticPersistentVolume"},
		{"too many paths to keep track of", func(v *lifecycle.View) {
			for i := range 2 * v1alpha1.MaxStaticIDs {
				v.Seen.StaticIDs = append(v.Seen.StaticIDs, strconv.Itoa(i))
			}
		}, "WriteSpec StaticPersistentVolume"},
		{"a static PV came and went", func(v *lifecycle.View) { v.Seen.StaticPV = true }, "WriteSpec StaticPersistentVolume"},

		{"away for long", all(recorded(time.Hour), lost(16*time.Minute), restarted, unusable), "WriteSpec Stale"},
		{"marked, and held since", all(discarded, flagHolds), "WriteSpec PolicyHold"},
		{"another provisioner ran", func(v *lifecycle.View) { v.Sidecar.AtStart.OtherProvisionerUntil = now }, "WriteSpec Stale"},
		{"an event says provisioned", func(v *lifecycle.View) { v.Sidecar.AtStart.Provisioned = sets.New(v.Intent.UID) }, "WriteSpec Stale"},

		{"class shared", sharing(v1alpha1.DataSharingPossible), "WriteSpec SharedData"},
		{"class shared, and the flag holds", all(sharing(v1alpha1.DataSharingPossible), flagHolds), "WriteSpec SharedData"},
		{"class shares now", class(func(c *classpolicy.Terms) { c.Sharing = v1alpha1.DataSharingPossible }), "WriteSpec SharedData"},
		{"class was not checked", sharing(""), "WriteSpec SharedData"},
		{"flag holds", flagHolds, "WriteSpec PolicyHold"},
		{"class held", with(func(s *v1alpha1.IntentSpec) { s.OrphanPolicy = v1alpha1.OrphanPolicyHold }), "WriteSpec PolicyHold"},
		{"class holds now", class(func(c *classpolicy.Terms) { c.Orphan = v1alpha1.OrphanPolicyHold }), "WriteSpec PolicyHold"},
		{"class retained", retaining, "WriteSpec RetainPolicy"},
		{"class retains now", class(func(c *classpolicy.Terms) { c.Reclaim = retain }), "WriteSpec RetainPolicy"},

		{"once held", heldAs(v1alpha1.ReasonPolicyHold), "Wait"},
		{"a lighter hold does not replace a graver", all(heldAs(v1alpha1.ReasonStale), flagHolds), "Wait"},
		{"held by a later release", heldAs("Unheard"), "Wait"},
		{"unconfirmed", all(discarded, heldAs(v1alpha1.ReasonDeletionUnconfirmed), imported), "Wait"},

		{"another intent has it", sameHandle(), "Close"},
		{"the audit has it", sameHandle(origin(v1alpha1.OriginAudit)), "DeleteVolume"},
		{"unusable, under Retain, while its claim waits", all(unusable, retaining, waiting), "DeleteVolume"},
		{"unusable and shared", all(unusable, waiting, sharing(v1alpha1.DataSharingPossible)), "WriteSpec SharedData"},
	})
}

func flagHolds(v *lifecycle.View) { v.Sidecar.OrphanPolicy = v1alpha1.OrphanPolicyHold }

func mentioned(v *lifecycle.View) { v.MentionedBy = "folder" }

func attached(v *lifecycle.View) { v.Attached = true }

func TestReleasedPV(t *testing.T) {
	only := func(edits ...pvEdit) edit { return func(v *lifecycle.View) { v.PVs = []standing.PV{pv(edits...)} } }
	decide(t, nextDeletion, all(published, noClaim, only(released)), []decision{
		{"under Delete", all(), "DeleteVolume"},
		{"says the cache", cached, "Confirm"},
		{"terminating", only(released, terminating), "DeleteVolume"},
		{"a later claim names it", all(boundTo(name), func(v *lifecycle.View) { v.Claim.UID = "later" }), "DeleteVolume"},
		{"still Bound", only(), "Wait"},
		{"under Retain", only(released, kept), "Wait"},
		{"marked, then patched to Retain", all(discarded, only(released, kept)), "Wait"},
		{"another node's", only(released, elsewhere), "Wait"},
		{"another provisioner's", only(released, func(p *standing.PV) { p.Owned = false }), "Wait"},
		{"finalizer removed by hand", only(released, terminating, unfinalized), "Wait"},
		{"never followed", only(released, second), "Wait"},
		{"on hold", onHold, "Warn"},
		{"attached", attached, "Postpone"},
		{"its claim is still bound", boundTo(name), "Warn"},
		{"another PV has the volume", holder(second), "RemovePV"},
		{"that one is due too", all(holder(second, released), sameHandle(follows(second))), "DeleteVolume"},
		{"but its intent is on hold", all(holder(second, released), sameHandle(follows(second), onHold)), "RemovePVAndIntent"},
		{"a retained intent has the volume", sameHandle(follows(second, kept)), "RemovePVAndIntent"},
		{"it has an intent that the cache lacks", all(func(v *lifecycle.View) { v.Intent.UID = "" }, sameHandle(follows())), "Wait"},

		{"recorded", all(discarded, func(v *lifecycle.View) { v.HasDeletionRecord = true }), "FinishDeletion"},
		{"marked, and the PV went with no record", all(discarded, func(v *lifecycle.View) { v.PVs = nil }), "WriteSpec DeletionUnconfirmed"},
	})
}

func TestOrderToDelete(t *testing.T) {
	decide(t, nextDeletion, all(published, retaining, noClaim, order(v1alpha1.ActionDelete)), []decision{
		{"retained", all(), "DeleteVolume"},
		{"for another object", orderForAnother, "Wait"},
		{"on hold", onHold, "Wait"},
		{"attached", attached, "Refuse"},
		{"another volume is attached under its name", all(attached, boundTo(name), named(second, otherVolume)), "DeleteVolume"},
		{"its claim names it", boundTo(name), "Refuse"},
		{"its claim waits", all(waiting, func(v *lifecycle.View) { v.Intent.Spec.Published = nil }), "Refuse"},
		{"its claim was bound before the mark", all(boundTo(name), func(v *lifecycle.View) { v.Intent.Spec.Published = nil }), "Refuse"},
		{"a PV has its folder", mentioned, "Refuse"},
		{"a PV has it", holder(second, released), "Refuse"},
		{"its own PV is not ours to reclaim", holder(released, terminating, unfinalized), "Wait"},
		{"another intent has it", sameHandle(), "Refuse"},
		{"which is ordered deleted too", sameHandle(order(v1alpha1.ActionDelete)), "DeleteVolume"},
	})
}
