package e2e_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestVolumeBehindAnAnswerThatSoundsLikeARefusalIsDeleted(t *testing.T) {
	t.Parallel()
	for driver, answers := range map[string][]codes.Code{
		efs:   {codes.Unauthenticated},
		gcePD: {codes.PermissionDenied, codes.ResourceExhausted, codes.InvalidArgument},
	} {
		t.Run(driver, func(t *testing.T) {
			s := startScenarioWith(t, sampledriver.Config{Name: driver})
			class := s.Class("standard").Create()
			for i, code := range answers {
				claim, fail := s.holdCreate(s.Claim(fmt.Sprint("data-", i), class), sampledriver.AfterEffect, code)
				s.DeleteAndWait(claim)
				fail()
			}
			s.WaitEmpty()
		})
	}
}

func TestRefusalByAnyOtherDriverIsNotReplayed(t *testing.T) {
	s := startScenario(t)
	claim, fail := s.holdCreate(s.standardClaim("data"), sampledriver.BeforeEffect, codes.PermissionDenied)
	s.DeleteAndWait(claim)
	fail()
	s.WaitEmpty()
	if calls := s.Driver.CreateRequests(""); len(calls) != 1 {
		t.Errorf("there were %d calls, want no replay", len(calls))
	}
}

func TestClaimsThatComeAndGoWhileNoCallReachesTheDriverMakeNoVolume(t *testing.T) {
	t.Parallel()
	const claims, key = 10, "keytab"
	for name, c := range map[string]struct {
		// cut stops calls from reaching the driver, and returns what fixes that.
		cut   func(*scenario, *corev1.Secret) func()
		event string
	}{
		"the driver is down": {func(s *scenario, _ *corev1.Secret) func() {
			s.Driver.Kill()
			return s.Driver.Restart
		}, ""},
		"the secret is not UTF-8": {func(s *scenario, secret *corev1.Secret) func() {
			s.Update(secret, func() { secret.Data[key] = []byte{0xff, 0xfe} })
			return func() { s.Update(secret, func() { secret.Data[key] = []byte("text") }) }
		}, key},
	} {
		t.Run(name, func(t *testing.T) {
			s := startScenario(t)
			s.waitServing()
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "login"}, Data: map[string][]byte{key: []byte("text")}}
			s.Create(secret)
			fix := c.cut(s, secret)
			class := s.Class("keep").Retain().Secret("provisioner", secret.Name).Create()
			var waiting []client.Object
			for i := range claims {
				waiting = append(waiting, s.Claim(fmt.Sprint("data-", i), class).Create())
			}
			for _, claim := range waiting {
				s.WaitEvent(claim, "ProvisioningFailed", c.event)
			}
			s.DeleteAndWait(waiting...)
			s.waitNonePending()

			fix()
			s.Claim("later", class).Bind()
			s.Consistently("only the later claim has a volume", harness.PastGrace, func() error {
				return harness.Expect(len(s.Driver.Volumes()) == 1, "there are %d", len(s.Driver.Volumes()))
			})
			if intents := s.Intents(); len(intents) != 1 {
				t.Errorf("there are %d intents, want only the later claim's", len(intents))
			}
		})
	}
}

func TestDriverThatMakesAVolumeOnEachFailedCallGetsSixReplays(t *testing.T) {
	const replays, firstWait = 6, 5 * time.Millisecond
	backoff := "--retry-interval-start=" + firstWait.String()
	s := startScenario(t, backoff)
	s.Driver.SetModes(sampledriver.Modes{CreateThenInternal: true, ForgetNamesAfter: time.Nanosecond})
	claim, _ := s.orphanVolume(s.standardClaim("data"))
	wantBounded := func() {
		t.Helper()
		if volumes := len(s.Driver.Volumes()); volumes > 1+replays {
			t.Fatalf("the backend has %d volumes, want the first call's and at most %d more", volumes, replays)
		}
	}
	s.WaitIntentWhere(claim, "is Unresolved", func(intent *harness.Intent) bool {
		wantBounded()
		return intent.Status.Reason == ledgerv1.ReasonUnresolved
	})
	calls := s.Driver.WaitCalls(sampledriver.CreateVolume, "", 1+replays)[1:]
	for i, want := 1, firstWait; i < len(calls); i, want = i+1, want*4 {
		if waited := calls[i].Start.Time.Sub(calls[i-1].Start.Time); waited < want {
			t.Errorf("replay %d came %s after the one before, want at least %s", i+1, waited, want)
		}
	}

	// The count is stored, so a restart brings no more.
	s.restart(backoff)
	s.Driver.WantNoMoreCalls(sampledriver.CreateVolume)
	wantBounded()
	s.WaitHeld(claim, ledgerv1.ReasonUnresolved)
}

// To the EBS driver a name that it has answered AlreadyExists for is a new one.
func TestFirstVolumeIsShownWhenTheDriverMakesASecondAfterAlreadyExists(t *testing.T) {
	s := startScenarioWith(t, sampledriver.Config{Name: "ebs.csi.aws.com"})
	claim, fail := s.holdCreate(s.standardClaim("data"), sampledriver.AfterEffect, codes.AlreadyExists)
	first := s.Driver.WaitVolumeOf(claim)
	s.Must(s.Driver.ForgetNames())
	fail()

	second := s.WaitBound(claim).Spec.CSI.VolumeHandle
	if second == first {
		t.Fatal("the driver made no second volume")
	}
	s.WaitReason(claim, ledgerv1.ReasonPossibleDuplicate)
	s.Driver.WaitVolumes(2)
}
