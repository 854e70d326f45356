package e2e_test

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// wantLeakHeld checks a leaked volume's hold, and that its request was replayed only where that is safe.
func wantLeakHeld(t *testing.T, w *harness.World, claim *corev1.PersistentVolumeClaim, volume string, reason ledgerv1.Reason) {
	t.Helper()
	intent := w.WaitHeld(claim, reason)
	calls := 1
	if reason == ledgerv1.ReasonPolicyHold || reason == ledgerv1.ReasonRetainPolicy {
		w.WaitFor(intent, "has the handle", func() bool { return intent.Spec.VolumeHandle == volume })
		calls++
	}
	w.WaitEvent(intent, "OrphanHeld")
	w.Driver.WantIntact(volume)
	wantCreateCalls(t, w, claim, calls)
}

func TestClassDecidesWhichOrphansAreHeld(t *testing.T) {
	t.Parallel()
	type terms func(harness.ClassBuilder) harness.ClassBuilder
	parameter := func(key, value string) terms {
		return func(b harness.ClassBuilder) harness.ClassBuilder { return b.Parameter(key, value) }
	}
	saying := func(policy string, rest terms) terms {
		return func(b harness.ClassBuilder) harness.ClassBuilder {
			return rest(b).Annotate(ledgerv1.OrphanPolicyAnnotation, policy)
		}
	}
	plain, retain, shared := parameter("type", "gold"), harness.ClassBuilder.Retain, parameter("subDir", "fixed")
	const deleted = ledgerv1.Reason("")
	cases := []struct {
		name           string
		recorded, live terms
		want           ledgerv1.Reason

		claim  *corev1.PersistentVolumeClaim
		volume string
	}{
		{name: "plain", recorded: plain, want: deleted},
		{name: "hold", recorded: saying("Hold", plain), want: ledgerv1.ReasonPolicyHold},
		{name: "mistyped", recorded: saying("hlod", plain), want: ledgerv1.ReasonPolicyHold},
		{name: "retain", recorded: retain, want: ledgerv1.ReasonRetainPolicy},
		{name: "retain-overridden", recorded: saying("Delete", retain), want: deleted},
		{name: "fixed-folder", recorded: shared, want: ledgerv1.ReasonSharedData},
		{name: "shared-overridden", recorded: saying("Delete", shared), want: deleted},

		{name: "now-holds", recorded: plain, live: saying("Hold", plain), want: ledgerv1.ReasonPolicyHold},
		{name: "now-retains", recorded: plain, live: retain, want: ledgerv1.ReasonRetainPolicy},
		{name: "now-shares", recorded: plain, live: shared, want: ledgerv1.ReasonSharedData},
		{name: "once-held", recorded: saying("Hold", plain), live: saying("Delete", plain), want: ledgerv1.ReasonPolicyHold},
		{name: "once-retained", recorded: retain, live: saying("Delete", plain), want: ledgerv1.ReasonRetainPolicy},
		{name: "once-shared", recorded: shared, live: saying("Delete", plain), want: ledgerv1.ReasonSharedData},
	}

	// One crash cuts off all the calls.
	w, sidecar := harness.Start(t, "--kube-api-qps=200", "--timeout=5m")
	gate := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect})
	for i, c := range cases {
		cases[i].claim = w.Claim(c.name, c.recorded(w.Class(c.name)).Create()).Create()
	}
	gate.Wait(len(cases))
	sidecar.Kill()
	gate.Release()
	for i, c := range cases {
		cases[i].volume = w.Driver.WaitVolumeOf(c.claim)
		w.Driver.Fill(cases[i].volume)
		w.DeleteAndWait(c.claim)
		if c.live != nil {
			w.Kubectl("delete", "storageclass", w.Name(c.name))
			c.live(w.Class(c.name)).Create()
		}
	}

	sidecar.Restart()
	var held []string
	for _, c := range cases {
		if c.want == deleted {
			w.WaitNoIntent(c.claim)
			continue
		}
		wantLeakHeld(t, w, c.claim, c.volume, c.want)
		held = append(held, c.volume)
	}
	w.Driver.WaitVolumes(len(held))
	w.Driver.WantKept(held...)
}

func TestOrphanPolicyFlagHoldsWhateverTheClassSays(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t, "--orphan-policy=Hold")
	claim, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Annotate(ledgerv1.OrphanPolicyAnnotation, "Delete").Create()))
	sidecar = sidecar.Restart()
	wantLeakHeld(t, w, claim, volume, ledgerv1.ReasonPolicyHold)
	w.Driver.WantKept(volume)

	sidecar.Kill()
	w.StartSidecar().WaitLog("Started provisioning")
	w.Driver.WantKept(volume)
}

func TestOperatorsHoldLastsUntilItIsLifted(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	claim, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
	intent := w.WaitIntent(claim, ledgerv1.PhasePending)
	w.Update(intent, func() { intent.Spec.Hold = true })
	sidecar.Restart()
	wantLeakHeld(t, w, claim, volume, ledgerv1.ReasonPolicyHold)
	w.Driver.WantKept(volume)

	w.Update(intent, func() { intent.Spec.Hold = false })
	w.WaitEmpty()
}

func TestOrphanThatSharesAFolderWithItsClaimsSuccessorIsHeld(t *testing.T) {
	t.Parallel()
	for key, value := range map[string]string{"subDir": "${pvc.metadata.name}", "path": "${.pvc.name}"} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			w, sidecar := harness.Start(t, "--extra-create-metadata")
			w.Driver.SetModes(sampledriver.Modes{SharedFolders: true})
			data := w.Claim("data", w.Class("standard").Parameter(key, value).Create())
			first, _ := sidecar.LeakVolume(data)
			second := data.Create()
			sidecar.Restart()
			volume := w.WaitBound(second).Spec.CSI.VolumeHandle
			w.Driver.Fill(volume)

			w.WaitHeld(first, ledgerv1.ReasonSharedData)
			w.Driver.WantKept(volume)
			w.Driver.WaitVolumes(2)
		})
	}
}

func TestRequestThatIsNeverAnsweredIsHeldAsUnresolvedAndCallsStop(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	w.Driver.SetModes(sampledriver.Modes{AlwaysAborted: true})
	claim := w.Claim("data", w.Class("standard").Create()).Create()
	w.WaitReason(claim, ledgerv1.ReasonCreating)
	w.Delete(claim)
	intent := w.WaitIntentWhere(claim, "has a deadline", func(intent *harness.Intent) bool { return intent.Status.ResolveBy != nil })
	if timeout := intent.Status.ResolveBy.Sub(intent.Status.ClaimLostAt.Time).Round(time.Minute); timeout != 6*time.Hour {
		t.Errorf("the resolve timeout is %s, want the default of 6h", timeout)
	}

	// The time is counted across restarts.
	sidecar.Kill()
	w.UpdateStatus(intent, func() { intent.Status.ClaimLostAt.Time = intent.Status.ClaimLostAt.Add(-6 * time.Hour) })
	sidecar.Restart()
	if last := w.WaitHeld(claim, ledgerv1.ReasonUnresolved).Status.LastError; last.Code != codes.Aborted.String() {
		t.Errorf("the last error is %+v, want the driver's", last)
	}
	w.Driver.WantNoMoreCalls(sampledriver.CreateVolume)
}

func TestDriverThatNeedsTheClaimLeavesTheOrphanUnresolved(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t, "--orphan-resolve-timeout=2s")
	w.Driver.SetModes(sampledriver.Modes{NeedsClaim: codes.FailedPrecondition})
	claim, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
	w.Must(w.Driver.LoseClaim(harness.VolumeName(claim)))
	sidecar.Restart()
	w.WaitHeld(claim, ledgerv1.ReasonUnresolved)
	w.Driver.WantNoMoreCalls(sampledriver.CreateVolume)
	w.Driver.WantIntact(volume)
}

func TestVolumeWhosePVVanishedIsHeld(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	claim, pv := w.Claim("data", w.Class("standard").Create()).BindAndFill()
	w.WaitIntent(claim, ledgerv1.PhaseBound)
	sidecar.Kill()
	w.ForceDelete(pv, claim)

	sidecar.Restart()
	wantLeakHeld(t, w, claim, pv.Spec.CSI.VolumeHandle, ledgerv1.ReasonPersistentVolumeLost)
	w.Driver.WantKept(pv.Spec.CSI.VolumeHandle)
}

// The third sign, 15 minutes without attention, takes a change to etcd and is in test/restore, as is Imported.
func TestOrphanIsStaleAfterSignsOfAnotherProvisioner(t *testing.T) {
	t.Parallel()
	for name, sign := range map[string]struct {
		options harness.SidecarOptions
		leave   func(*harness.World)
	}{
		"it has had the lease": {electing(), func(w *harness.World) { w.OtherProvisioner().TakeLease() }},
		"it has made a PV": {harness.SidecarOptions{}, func(w *harness.World) {
			w.CreateStaticPV("theirs", "their-handle", harness.ProvisionedBy(w.DriverName))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.StartDriver(sampledriver.Config{})
			sidecar := w.StartSidecarWith(sign.options)
			claim, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
			recorded := w.WaitIntent(claim, ledgerv1.PhasePending).Spec.RecordedAt
			w.Eventually("a time in whole seconds is later than the record", func() error {
				return harness.Expect(time.Since(recorded.Time) > time.Second, "it is too soon")
			})
			sign.leave(w)

			sidecar = sidecar.Restart()
			wantLeakHeld(t, w, claim, volume, ledgerv1.ReasonStale)

			// The hold outlasts its evidence: the PV has an intent by now.
			sidecar.Kill()
			w.StartSidecar()
			w.Claim("later", w.Class("other").Create()).Bind()
			w.Driver.WantKept(volume)
			wantLeakHeld(t, w, claim, volume, ledgerv1.ReasonStale)
		})
	}
}
