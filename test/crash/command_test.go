package crash

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

// commands are those of the plugin that change one intent. The sweep runs eject in a rollback.
var commands = []outage{
	held,
	{name: "held-and-released", needsDelete: true, needsKill: true, apply: (*run).hold, afterwards: (*run).releaseHold},
	{name: "ordered-deleted", needsKill: true, apply: func(r *run, s *subject) bool { return r.deleteClaim(s) && r.command(s, "delete") }},
	{name: "restored", needsKill: true, apply: (*run).restoreVolume, afterwards: (*run).claimAgain},
	{name: "retried", needsDelete: true, needsKill: true, apply: func(r *run, s *subject) bool { return r.command(s, "retry") }},
	forgotten,
}

var (
	held      = outage{name: "held", needsDelete: true, needsKill: true, apply: (*run).hold}
	forgotten = outage{name: "forgotten", needsKill: true, apply: func(r *run, s *subject) bool { return r.command(s, "forget") }}
)

// command reports false if the subject has no intent, or the plugin refuses.
func (r *run) command(s *subject, command string, flags ...string) bool {
	if !r.Exists(&harness.Intent{ObjectMeta: metav1.ObjectMeta{Name: s.volumeName()}}) {
		return false
	}
	refusal, err := r.recorder.Command(command, s.volumeName(), flags...)
	r.Must(err)
	if refusal != "" {
		r.t.Logf("%s of %s was refused: %s", command, s.name, refusal)
	}
	return refusal == ""
}

// hold goes on to delete the claim, since only that puts the hold to the test.
// Once deletion has begun the plugin reports a failure, and sets the hold all the same.
func (r *run) hold(s *subject) bool {
	r.command(s, "hold")
	return slices.ContainsFunc(r.IntentsOf(s.claim), func(intent harness.Intent) bool { return intent.Spec.Hold }) && r.deleteClaim(s)
}

// releaseHold finds no intent if the hold came after the deletion was recorded.
func (r *run) releaseHold(s *subject) {
	r.Want(r.command(s, "release") || len(r.IntentsOf(s.claim)) == 0, "the hold on %s cannot be released", s.name)
}

// restoreVolume gives the handle as found on the backend, which the intent may not know yet.
func (r *run) restoreVolume(s *subject) bool {
	volume, found := r.unpublished(s)
	return found && r.deleteClaim(s) && r.command(s, "restore", "--handle", volume.ID)
}

// claimAgain applies the claim's manifest once more, which must bring the restored volume back.
func (r *run) claimAgain(s *subject) {
	pv := r.pvOf(s)
	r.Want(pv != nil, "%s was restored, and has no PV", s.name)
	claim := s.builder.Object()
	claim.Spec.VolumeName = pv.Name
	r.Create(claim)
	r.WaitBound(claim)
	r.write(pv.Spec.CSI.VolumeHandle, s.name)
}
