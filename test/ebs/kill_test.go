package ebs_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

const kills, claimsPerKill = 5, 6

func TestKillsInMidCreate(t *testing.T) {
	withEachProvisioner(t, func(w *world) {
		w.abandonClaims()
		const leaks = kills * (claimsPerKill - 1)
		volumes := w.wantOutcome(outcomes{ours: {bound: kills}, upstream: {bound: kills, leaked: leaks}})

		// The docs of the report say to remove a leak like this.
		if _, leaked := count(volumes, w.PVs(), nil); len(leaked) > 0 {
			w.ec2.run("wait", "snapshot-completed", "--snapshot-ids", w.ec2.createSnapshot(leaked[0]))
			w.ec2.run("delete-volume", "--volume-id", leaked[0])
			w.wantReported(leaked[1:])
		}
	})
}

// abandonClaims kills the sidecar in each of several bursts of claims, and deletes all of the burst but one while
// it is down. It returns once the others are Bound. No burst waits for the cleanup after the one before.
func (w *world) abandonClaims() {
	w.t.Helper()
	class := w.Class("gp3").Parameter("type", "gp3").Create()
	var kept []*corev1.PersistentVolumeClaim
	for kill := range kills {
		var burst []*corev1.PersistentVolumeClaim
		w.killInMidCreate(claimsPerKill, func() {
			for i := range claimsPerKill {
				burst = append(burst, w.Claim(fmt.Sprintf("data-%d-%d", kill, i), class).Create())
			}
		})
		kept = append(kept, burst[0])
		for _, claim := range burst[1:] {
			w.DeleteAndWait(claim)
		}
		w.startSidecar()
	}
	for _, claim := range kept {
		w.WaitBound(claim)
	}
	if made := w.ec2.traffic().made; made != kills*claimsPerKill {
		w.t.Errorf("EC2 made %d volumes for %d claims", made, kills*claimsPerKill)
	}
}
