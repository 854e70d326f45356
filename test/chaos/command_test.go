package chaos

import (
	"cmp"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

func (u *user) awaitRetained() error { return u.awaitPhase(ledgerv1.PhaseRetained) }

func (u *user) awaitBoundIntent() error { return u.awaitPhase(ledgerv1.PhaseBound) }

func (u *user) awaitPhase(phase ledgerv1.Phase) error {
	return u.await(func() bool {
		intent := u.intent()
		return intent != nil && intent.Status.Phase == phase
	})
}

func (u *user) awaitReason(reasons ...ledgerv1.Reason) error {
	return u.await(func() bool {
		intent := u.intent()
		return intent != nil && slices.Contains(reasons, intent.Status.Reason)
	})
}

// command runs the plugin on the claim's intent until it accepts. A try whose answer was lost may have been
// applied all the same, after which the plugin refuses; applied tells that from the intent, which may be nil.
func (u *user) command(command string, applied func(*harness.Intent) bool) error {
	tried := false
	return u.keepTrying(func(client.Client) error {
		if tried && applied(u.intent()) {
			return nil
		}
		tried = true
		refusal, err := u.recorder.Command(command, harness.VolumeName(u.claim))
		return cmp.Or(err, harness.Expect(refusal == "", "%s was refused: %s", command, refusal))
	})
}

func gone(intent *harness.Intent) bool { return intent == nil }

// never is for commands that can be given twice.
func never(*harness.Intent) bool { return false }

func (u *user) hold() error { return u.command("hold", never) }

func (u *user) retry() error { return u.command("retry", never) }

func (u *user) release() error { return u.command("release", gone) }

func (u *user) orderDeletion() error { return u.command("delete", gone) }

func (u *user) forget() error { return u.command("forget", gone) }

// restore goes on to apply the claim's manifest again, and to use the volume.
func (u *user) restore() error {
	restored := func(intent *harness.Intent) bool { return intent != nil && intent.Status.Phase == ledgerv1.PhaseBound }
	if err := u.command("restore", restored); err != nil {
		return err
	}
	successor := u.another(u.claim.Name)
	successor.claim.Spec.VolumeName = harness.VolumeName(u.claim)
	return successor.do(inUse...)
}

func (u *user) explain() error {
	return u.keepTrying(func(client.Client) error {
		var report struct{ Items []struct{} }
		err := u.world.PluginReport(&report, "explain", harness.VolumeName(u.claim))
		return cmp.Or(err, harness.Expect(len(report.Items) == 1, "explain tells of %d volumes", len(report.Items)))
	})
}
