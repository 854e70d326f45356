package e2e_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// createAdminsSecret stores the login outside the world's namespace.
func (s *scenario) createAdminsSecret() *ledgerv1.SecretReference {
	s.t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: s.Name("login")}, StringData: backendLogin}
	s.Create(secret)
	return &ledgerv1.SecretReference{Namespace: secret.Namespace, Name: secret.Name}
}

func TestOKWithoutTheSecretProvesNoDeletion(t *testing.T) {
	s := startScenario(t)
	s.Driver.SetModes(sampledriver.Modes{DeleteSkippedWithoutSecret: true})
	secret := s.CreateSecret("login", backendLogin)
	claim, pv, volume := s.bindAndWrite(s.Claim("data", s.Class("standard").Secret("provisioner", secret.Name).Create()))
	// A namespace loses its objects in no set order, and this is the bad one.
	s.DeleteAndWait(secret)
	s.DeleteNamespace()
	s.WaitGone(pv)
	intent := s.WaitHeld(claim, ledgerv1.ReasonDeletionUnconfirmed, volume)
	s.restart()
	s.Driver.WantNoMoreCalls(sampledriver.DeleteVolume)
	s.wantNoRecord(volume)

	s.Order(intent, ledgerv1.Order{Action: ledgerv1.ActionDelete, SecretRef: s.createAdminsSecret()})
	s.waitRecord(volume, ledgerv1.DeletionOrdered)
	s.WaitEmpty()
}

func TestRetainedVolumeFindsItsSecret(t *testing.T) {
	t.Parallel()
	origins := map[string]func(*scenario) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume){
		"adopted, with the secret only in its class": func(s *scenario) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
			class := s.Class("standard").Secret("provisioner", s.CreateSecret("login", backendLogin).Name).Create()
			added := s.Driver.AddVolume(sampledriver.Volume{})
			claim, pv := s.bindByHand("data", added.ID, harness.ProvisionedBy(s.DriverName), func(pv *corev1.PersistentVolume) {
				pv.Spec.StorageClassName = class.Name
			})
			s.waitFollows(pv, added.ID)
			return claim, pv
		},
		"corrected on its PV": func(s *scenario) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
			old := s.CreateSecret("old", backendLogin)
			claim, pv, _ := s.bindAndWrite(s.Claim("data", s.Class("standard").Secret("provisioner", old.Name).Create()))
			s.Update(old, func() { old.StringData = map[string]string{"password": "expired"} })
			current := s.CreateSecret("current", backendLogin)
			s.Update(pv, func() { pv.Annotations["volume.kubernetes.io/provisioner-deletion-secret-name"] = current.Name })
			return claim, pv
		},
	}
	ends := map[string]func(*scenario, *harness.Intent){
		"deleted": func(s *scenario, intent *harness.Intent) {
			s.Order(intent, ledgerv1.Order{Action: ledgerv1.ActionDelete})
		},
		"restored and released": func(s *scenario, intent *harness.Intent) {
			s.Order(intent, ledgerv1.Order{Action: ledgerv1.ActionRestore, Restore: &ledgerv1.Restore{
				Claim: &ledgerv1.ClaimReference{Namespace: s.Namespace, Name: "again"},
			}})
			s.WaitFor(intent, "is restored", func() bool { return intent.Status.Phase == ledgerv1.PhaseBound })
			claim, pv := s.claimOf(&s.PVs()[0], "again").Bind()
			s.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimDelete)
			s.Delete(claim)
		},
	}
	for origin, bind := range origins {
		for end, finish := range ends {
			t.Run(origin+", then "+end, func(t *testing.T) {
				s := startScenarioWith(t, sampledriver.Config{Backend: sampledriver.Backend{Secret: backendLogin}})
				finish(s, s.DeleteRetained(bind(s)))
				s.WaitEmpty()
			})
		}
	}
}

func TestUntrackedVolumeIsDeletedWithTheOrdersSecret(t *testing.T) {
	s := startScenarioWith(t, sampledriver.Config{
		Capabilities: sampledriver.Capabilities{List: true}, Backend: sampledriver.Backend{Secret: backendLogin},
	}, "--audit-interval=300ms")
	added := s.Driver.AddVolume(sampledriver.Volume{})
	intent := s.WaitVolumeReason(added.ID, ledgerv1.ReasonUntracked)
	s.Order(intent, ledgerv1.Order{Action: ledgerv1.ActionDelete, SecretRef: s.createAdminsSecret()})
	s.waitRecord(added.ID, ledgerv1.DeletionOrdered)
}
