package inspect

import (
	"fmt"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/cli"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// suggestion is a command to type. Words in capitals are for the operator to fill in.
type suggestion struct {
	Purpose string `json:"purpose"`
	Command string `json:"command"`
}

// suggester collects the suggestions for one volume.
type suggester struct {
	volumes.Volume
	cluster     *volumes.Cluster
	invocation  cli.Invocation
	suggestions []suggestion
}

func (s *suggester) command(purpose, format string, args ...any) {
	s.suggestions = append(s.suggestions, suggestion{purpose, fmt.Sprintf(format, args...)})
}

func (s *suggester) plugin(purpose, verb, flags string) {
	s.command(purpose, "%s %s %s%s", s.invocation, verb, s.Name, flags)
}

// suggest returns the commands that make sense for a volume. It uses the same checks as those commands, so it suggests
// none that would be refused.
func suggest(v volumes.Volume, cluster *volumes.Cluster, invocation cli.Invocation) []suggestion {
	s := &suggester{v, cluster, invocation, []suggestion{}}
	switch {
	case v.IsUnreadable():
	case v.Reason == ledgerv1.ReasonNodeGone:
		s.withoutNode()
	case v.PV != nil:
		s.inAnyState()
		s.withPV()
	case v.Claimed() || v.Reason == ledgerv1.ReasonPersistentVolumeGone:
		s.inAnyState()
	default:
		s.inAnyState()
		s.withoutPV()
	}
	return s.suggestions
}

func (s *suggester) inAnyState() {
	explained := s.Held || s.Spec.Hold || s.Reason == ledgerv1.ReasonClassMissing || s.Status.LastError != nil
	if s.NeedsPerson && (!explained || s.Reason == ledgerv1.ReasonClaimGone || s.Reason == ledgerv1.ReasonPersistentVolumeGone) {
		s.command("See whether a sidecar runs", "%s doctor --driver %s", s.invocation, output.ShellQuote(s.Spec.Driver))
	}
	if s.Status.LastError != nil && s.CheckRetry() == nil {
		s.plugin("Try again now, once the cause is fixed", "retry", "")
	}
	willBeDeleted := !s.DueAt.IsZero() || s.Phase == ledgerv1.PhaseOrphaned && !s.Held && s.Reason != ledgerv1.ReasonPersistentVolumeGone
	if s.Spec.Hold {
		s.plugin("Lift the operator's hold", "release", "")
	} else if willBeDeleted || standing.OpenOrder(s.Intent) != nil {
		s.plugin("Stop the deletion", "hold", "")
	}
	if s.Reason == ledgerv1.ReasonDeletionPaused {
		s.command("See what else the pause keeps", "%s resume --dry-run", s.invocation)
	}
}

func (s *suggester) withPV() {
	if ref := s.ReservedFor(); ref != nil && s.cluster.Claim(ref.Namespace, ref.Name) == nil {
		s.plugin("Create the claim for which the volume is reserved", "restore", cli.ClaimFlags(ref))
	}
	if s.Reason == ledgerv1.ReasonReserved || s.Reason == ledgerv1.ReasonAvailable {
		s.command("If it is not wanted, delete the PersistentVolume; `delete` then deletes the volume", "%s delete pv %s", s.invocation.Kubectl(), s.PV.Name)
	}
	if !s.Released() {
		return
	}
	if s.Reason == ledgerv1.ReasonInvalidDeletionDelay {
		object := "storageclass " + output.ShellQuote(pvspec.Last(&s.Spec).StorageClassName)
		if classpolicy.DelayOf(s.PV.Annotations).Invalid {
			object = "pv " + s.PV.Name
		}
		s.command("Correct the delay", "%s annotate %s %s=DURATION --overwrite", s.invocation.Kubectl(), object, ledgerv1.DeletionDelayAnnotation)
	}
	if _, err := s.cluster.CheckRestore(s.Volume, ledgerv1.Order{Action: ledgerv1.ActionRestore, Restore: &ledgerv1.Restore{}}); err == nil {
		s.plugin("Keep the volume, and reserve it for its last claim (or for another, with --claim)", "restore", "")
	}
	if s.cluster.CheckDelete(s.Volume, "") == nil {
		s.plugin("Delete the volume and its PersistentVolume now", "delete", "")
	}
}

func (s *suggester) withoutPV() {
	var handle, secret string
	if !s.Stage().HasHandle() {
		handle = " --handle HANDLE"
	}
	if s.Reason == ledgerv1.ReasonDeletionUnconfirmed || s.Reason == ledgerv1.ReasonSecretMissing {
		secret = " --secret NAMESPACE/NAME"
	}
	if !s.Stage().Deleting() {
		s.plugin("Keep the volume, and give it a PersistentVolume for its last claim (or for another, with --claim)", "restore", s.MissingRestoreFlags("", ledgerv1.Restore{}))
	}
	// A driver that answers AlreadyExists has the volume, and will never name it.
	repeatWouldFail := handle != "" && (s.Reason == ledgerv1.ReasonUnresolved || s.Status.LastError != nil && s.Status.LastError.Code == "AlreadyExists")
	switch {
	case !repeatWouldFail && s.cluster.CheckDelete(s.Volume, "") == nil:
		s.plugin("Delete the volume", "delete", secret)
	case handle != "" && !s.Facts.ClaimNamesLostPV() && !s.Spec.Hold:
		s.plugin("Delete the volume, once you have found it on the backend by the name or tag "+s.Spec.VolumeName, "delete", handle+secret)
	}
	s.plugin("Delete the intent, if the volume is gone or is someone else's", "forget", "")
	if s.Reason == ledgerv1.ReasonSharedData && s.Spec.Class != nil {
		s.command("If each volume of the class has its own data, allow its future orphans to be deleted", "%s", s.invocation.AllowOrphanDeletion(s.Spec.Class.Name))
	}
}

// withoutNode has the operator set Retain first. Under that policy, the sidecar of any node lets a PersistentVolume be
// deleted.
func (s *suggester) withoutNode() {
	if s.PV != nil {
		s.command("If the node's disks are gone for good, set Retain, so that nothing waits for the volume's deletion",
			`%s patch pv %s -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`, s.invocation.Kubectl(), s.PV.Name)
		s.command("Delete the PersistentVolume, after its claim", "%s delete pv %s", s.invocation.Kubectl(), s.PV.Name)
	}
	s.plugin("Delete the intent, if the volume was lost with the node", "forget", "")
}
