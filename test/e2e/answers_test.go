package e2e_test

import (
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

func wantSameRequests(t *testing.T, requests []*csi.CreateVolumeRequest) {
	t.Helper()
	if len(requests) < 2 {
		t.Fatalf("there are %d requests, want a first and a replay", len(requests))
	}
	for _, replay := range requests[1:] {
		if !proto.Equal(requests[0], replay) {
			t.Errorf("the first request is\n%v\nand a replay is\n%v", requests[0], replay)
		}
	}
}

// answeredClaim is a claim whose every CreateVolume fails with one code.
type answeredClaim struct {
	*corev1.PersistentVolumeClaim
	code  codes.Code
	fault harness.Rule
}

// claimsAnswered starts a world with one claim for each code, and returns once each has been tried twice.
func claimsAnswered(t *testing.T, stage sampledriver.Stage, answers ...codes.Code) (*harness.World, []answeredClaim) {
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{})
	class := w.Class("standard").Create()
	var claims []answeredClaim
	for _, code := range answers {
		claim := w.Claim(strings.ToLower(code.String()), class).Create()
		claims = append(claims, answeredClaim{claim, code, w.Driver.Fail(sampledriver.Fault{
			Method: sampledriver.CreateVolume, Name: harness.VolumeName(claim), Stage: stage, Code: code, Message: "the backend's own words",
		})})
	}
	w.StartSidecar("--kube-api-qps=200")
	for _, claim := range claims {
		claim.fault.Wait(2)
		w.WaitEvent(claim.PersistentVolumeClaim, "Provisioning")
		w.WaitEvent(claim.PersistentVolumeClaim, "ProvisioningFailed", claim.code.String(), "the backend's own words")
	}
	return w, claims
}

func TestRunningAndFailedAnswersLeaveDoubtUntilASuccess(t *testing.T) {
	t.Parallel()
	for reason, answers := range map[ledgerv1.Reason][]codes.Code{
		ledgerv1.ReasonCreating:     {codes.DeadlineExceeded, codes.Canceled, codes.Unavailable, codes.Aborted},
		ledgerv1.ReasonCreateFailed: {codes.Internal, codes.Unknown, codes.NotFound, codes.AlreadyExists, codes.FailedPrecondition, codes.DataLoss},
	} {
		t.Run(string(reason), func(t *testing.T) {
			t.Parallel()
			w, claims := claimsAnswered(t, sampledriver.AfterEffect, answers...)
			for _, c := range claims {
				intent := w.WaitReason(c.PersistentVolumeClaim, reason)
				if status := intent.Status; !intent.Spec.InDoubt || status.Phase != ledgerv1.PhasePending || status.Attempts == 0 ||
					status.FirstError.Code != c.code.String() || status.LastError.Code != c.code.String() {
					t.Errorf("want a Pending intent in doubt that shows %s, got %+v", c.code, intent)
				}
				w.Delete(c.PersistentVolumeClaim)
			}
			for _, c := range claims {
				w.WaitReason(c.PersistentVolumeClaim, ledgerv1.ReasonResolving)
				c.fault.Release()
			}
			w.WaitEmpty()
			for _, c := range claims {
				wantSameRequests(t, w.Driver.CreateRequests(harness.VolumeName(c.PersistentVolumeClaim)))
			}
		})
	}
}

func TestRefusalWithoutDoubtLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	w, claims := claimsAnswered(t, sampledriver.OnArrival,
		codes.InvalidArgument, codes.OutOfRange, codes.ResourceExhausted, codes.Unimplemented, codes.Unauthenticated, codes.PermissionDenied)
	for _, c := range claims {
		w.DeleteAndWait(c.PersistentVolumeClaim)
	}
	// The faults are still in force, so an intent in doubt would stay.
	w.WaitEmpty()
}

func TestRefusedClaimBindsOnceTheDriverAcceptsIt(t *testing.T) {
	t.Parallel()
	w, claims := claimsAnswered(t, sampledriver.OnArrival, codes.InvalidArgument, codes.ResourceExhausted)
	for _, c := range claims {
		c.fault.Release()
		w.WaitBound(c.PersistentVolumeClaim)
		if intents := w.IntentsOf(c.PersistentVolumeClaim); len(intents) != 1 {
			t.Errorf("claim %s has %d intents, want 1", c.Name, len(intents))
		}
	}
}

func TestRefusalDoesNotEndDoubt(t *testing.T) {
	t.Parallel()
	wantDoubtToLast := func(t *testing.T, w *harness.World, claim *corev1.PersistentVolumeClaim, refusal harness.Rule) {
		refusal.Wait(3)
		w.DeleteAndWait(claim)
		if orphan := w.WaitReason(claim, ledgerv1.ReasonResolving); !orphan.Spec.InDoubt || orphan.Status.Attempts < 2 {
			t.Errorf("want the first intent, still in doubt, got %+v", orphan)
		}
		refusal.Release()
		w.WaitEmpty()
	}
	t.Run("after a failure", func(t *testing.T) {
		t.Parallel()
		w, _ := harness.Start(t)
		failure := w.Driver.FailCreates(sampledriver.AfterEffect, codes.Internal)
		claim := w.Claim("data", w.Class("standard").Create()).Create()
		failure.Wait(1)
		refusal := refuseCreates(w)
		refusal.Wait(1)
		failure.Release()
		wantDoubtToLast(t, w, claim, refusal)
	})
	t.Run("after a crash", func(t *testing.T) {
		t.Parallel()
		w, sidecar := harness.Start(t)
		claim, _ := sidecar.KillDuringCreate(w.Claim("data", w.Class("standard").Create()))
		refusal := refuseCreates(w)
		sidecar.Restart()
		wantDoubtToLast(t, w, claim, refusal)
	})
}

func refuseCreates(w *harness.World) harness.Rule {
	return w.Driver.FailCreates(sampledriver.OnArrival, codes.PermissionDenied)
}

func TestUnusableVolumeIsDeletedAtOnceAndTheClaimStartsAfresh(t *testing.T) {
	t.Parallel()
	for _, reply := range []backend.Reply{backend.ReplyTooSmall, backend.ReplyOddTopology} {
		t.Run(string(reply), func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{Topology: true}})
			w.StartSidecar("--orphan-grace-period=1h", "--immediate-topology=false")
			w.Driver.SetModes(sampledriver.Modes{Reply: reply})
			deletion := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume})
			claim := w.Claim("data", w.Class("standard").Retain().Create()).Create()
			deletion.Wait(1)
			unusable := w.Driver.WaitVolumeOf(claim)
			if intent := w.IntentsOf(claim)[0]; !intent.Spec.Discarded || intent.Spec.Volume.Defect == "" || len(w.PVs()) > 0 {
				t.Errorf("want a discarded intent with a defect and no PV, got %+v", intent.Spec)
			}
			w.WaitEvent(claim, "ProvisioningFailed")

			w.Driver.SetModes(sampledriver.Modes{})
			deletion.Release()
			pv := w.WaitBound(claim)
			if left := w.Driver.WaitVolumes(1)[0]; left.ID == unusable || left.ID != pv.Spec.CSI.VolumeHandle || left.Size != 1<<30 {
				t.Errorf("the backend has %+v, want a new volume of 1Gi", left)
			}
		})
	}
}

func TestReplyWithoutAUsableIDIsAFailure(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t, "--kube-api-qps=100")
	class := w.Class("standard").Create()
	for _, reply := range []backend.Reply{backend.ReplyNoVolume, backend.ReplyEmptyID, backend.ReplyHugeError} {
		w.Driver.SetModes(sampledriver.Modes{Reply: reply})
		claim := w.Claim(strings.ToLower(string(reply)), class).Create()
		intent := w.WaitReason(claim, ledgerv1.ReasonCreateFailed)
		if !intent.Spec.InDoubt || intent.Spec.VolumeHandle != "" {
			t.Errorf("%s: want an intent in doubt with no handle, got %+v", reply, intent.Spec)
		}
		if event := w.WaitEvent(claim, "ProvisioningFailed"); len(event.Message) > 2*ledgerv1.MaxMessageLength {
			t.Errorf("%s: the event has %d bytes", reply, len(event.Message))
		}
		w.DeleteAndWait(claim)
		w.WaitIntent(claim, ledgerv1.PhaseOrphaned)
		w.Driver.SetModes(sampledriver.Modes{})
		w.WaitEmpty()
	}
}

func TestVolumeWhoseIDCannotBeStoredStaysVisible(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t, "--orphan-resolve-timeout=1s")
	w.Driver.SetModes(sampledriver.Modes{Reply: backend.ReplyOversizedID})
	claim := w.Claim("data", w.Class("standard").Create()).Create()
	w.WaitEvent(claim, "ProvisioningFailed", "ID", "32768")
	w.Delete(claim)
	w.WaitHeld(claim, ledgerv1.ReasonUnresolved)
}

func TestFailingPVCreateNeedsNoReplay(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	w.Driver.SetModes(sampledriver.Modes{DestructiveReplay: true})
	lift := w.Deny(admissionv1.Create, "persistentvolumes", "object.spec.csi.driver == '"+w.DriverName+"'")
	class := w.Class("standard").MountOptions("noatime").Create()
	kept, dropped := w.Claim("kept", class).Create(), w.Claim("dropped", class).Create()
	intent := w.WaitReason(kept, ledgerv1.ReasonPublishFailed)
	w.WaitReason(dropped, ledgerv1.ReasonPublishFailed)
	if !strings.Contains(intent.Status.Message, harness.Denial) {
		t.Errorf("the message %q lacks the cause", intent.Status.Message)
	}

	sidecar.Kill()
	w.DeleteAndWait(dropped, class)
	sidecar.Restart()
	w.WaitNoIntent(dropped)
	lift()
	pv := w.WaitBound(kept)
	if left := w.Driver.WaitVolumes(1)[0]; pv.Spec.CSI.VolumeHandle != left.ID || len(pv.Spec.MountOptions) != 1 {
		t.Errorf("want a PV for %s with the class's mount option, got %+v", left.ID, pv.Spec)
	}
	wantCreateCalls(t, w, kept, 1)
	wantCreateCalls(t, w, dropped, 1)
}

// bindUnpublished returns a filled volume whose sidecar died between creating the PV and writing that down.
func bindUnpublished(w *harness.World, sidecar *harness.Sidecar, b harness.ClaimBuilder) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	w.Driver.SetModes(sampledriver.Modes{DestructiveReplay: true})
	lift := w.DenyOwn(admissionv1.Update, ledgerv1.Plural)
	defer lift()
	defer sidecar.Kill()
	return b.BindAndFill()
}

func TestNameThatHasAPVIsNeverReplayed(t *testing.T) {
	t.Parallel()
	t.Run("claim stays", func(t *testing.T) {
		t.Parallel()
		w, sidecar := harness.Start(t)
		claim, pv := bindUnpublished(w, sidecar, w.Claim("data", w.Class("standard").Create()))
		sidecar.Restart()
		if spec := w.WaitIntent(claim, ledgerv1.PhaseBound).Spec; spec.VolumeHandle != pv.Spec.CSI.VolumeHandle || spec.Published.UID != pv.UID || spec.Request != nil {
			t.Errorf("want the PV's handle, the published mark and no request, got %+v", spec)
		}
		w.Driver.WantIntact(pv.Spec.CSI.VolumeHandle)
		wantCreateCalls(t, w, claim, 1)
	})
	t.Run("claim and retained PV are deleted meanwhile", func(t *testing.T) {
		t.Parallel()
		w, sidecar := harness.Start(t)
		claim, pv := bindUnpublished(w, sidecar, w.Claim("data", w.Class("standard").Create()))
		w.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
		w.DeleteAndWait(claim)
		w.Delete(pv)
		sidecar.Restart()
		w.WaitIntent(claim, ledgerv1.PhaseRetained)
		w.WaitGone(pv)
		w.Driver.WantKept(pv.Spec.CSI.VolumeHandle)
		wantCreateCalls(t, w, claim, 1)
	})
	// Any PV of the name may be the very volume, which someone has put to use by hand.
	for name, driverPrefix := range map[string]string{"another driver's PV has the name": "other.", "a hand-made PV has the name": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, sidecar := harness.Start(t)
			w.Driver.SetModes(sampledriver.Modes{DestructiveReplay: true})
			claim, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
			w.CreateStaticPV("same-name", volume, func(pv *corev1.PersistentVolume) {
				pv.Name, pv.Spec.CSI.Driver = harness.VolumeName(claim), driverPrefix+w.DriverName
			})
			sidecar.Restart()
			w.WaitReason(claim, ledgerv1.ReasonStaticPersistentVolume)
			w.Driver.WantKept(volume)
			wantCreateCalls(t, w, claim, 1)
		})
	}
}
