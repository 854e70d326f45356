package harness

import (
	"fmt"

	"google.golang.org/grpc/codes"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// KillDuringCreate stores the claim, and kills the sidecar after its driver has made the volume
// and before the reply. It returns the claim and the volume's ID.
func (s *Sidecar) KillDuringCreate(b ClaimBuilder) (*corev1.PersistentVolumeClaim, string) {
	s.world.t.Helper()
	driver := s.driver()
	gate := driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect})
	claim := b.Create()
	volume := driver.WaitVolumeOf(claim)
	s.Kill()
	gate.Release()
	return claim, volume
}

// driver is the one whose socket the sidecar was given. Behind a proxy, it is the world's first.
func (s *Sidecar) driver() *Driver {
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	for _, d := range s.world.drivers {
		if d.Socket() == s.options.CSIAddress {
			return d
		}
	}
	return s.world.Driver
}

// LeakVolume leaves a filled volume whose claim is gone, and the sidecar dead. It returns the claim and the volume's ID.
func (s *Sidecar) LeakVolume(b ClaimBuilder) (*corev1.PersistentVolumeClaim, string) {
	s.world.t.Helper()
	claim, volume := s.KillDuringCreate(b)
	s.driver().Fill(volume)
	s.world.DeleteAndWait(claim)
	return claim, volume
}

// FailCreates answers every CreateVolume with the code at a stage, until the rule is released.
func (d *Driver) FailCreates(stage sampledriver.Stage, code codes.Code) Rule {
	d.world.t.Helper()
	return d.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Stage: stage, Code: code})
}

// HoldNextCreate stops the next CreateVolume at a stage. If it is yet to take effect, its repeats are answered Aborted meanwhile.
func (d *Driver) HoldNextCreate(stage sampledriver.Stage) Rule {
	d.world.t.Helper()
	return d.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: stage, Count: 1})
}

// CreateStuck stores the claim. The driver makes its volume, and then answers Internal for it until the fault is released.
func (b ClaimBuilder) CreateStuck() (claim *corev1.PersistentVolumeClaim, volumeID string, fault Rule) {
	w := b.world
	w.t.Helper()
	reply := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect})
	claim = b.Create()
	volumeID = w.Driver.WaitVolumeOf(claim)
	fault = w.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Name: VolumeName(claim), Stage: sampledriver.AfterEffect, Code: codes.Internal})
	reply.Release()
	w.WaitReason(claim, ledgerv1.ReasonCreateFailed)
	return claim, volumeID, fault
}

// Denial is the message with which the API server refuses what Deny names.
const Denial = "denied by the cluster's policy"

// Deny has admission refuse an operation on those objects of a resource for which a CEL
// expression is true, until the returned function is called.
func (w *World) Deny(operation admissionv1.OperationType, resource, expression string) (lift func()) {
	w.t.Helper()
	name := metav1.ObjectMeta{Name: w.Name(fmt.Sprintf("denial-%d", w.serial.Add(1)))}
	on := func(operation admissionv1.OperationType, resource string) admissionv1.NamedRuleWithOperations {
		return admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{operation},
			Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
		}}
	}
	// The policy also refuses one ConfigMap, which shows when it is in force.
	w.Create(&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		FailurePolicy:    new(admissionv1.Ignore),
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{on(operation, resource), on(admissionv1.Create, "configmaps")}},
		Validations: []admissionv1.Validation{{
			Expression: fmt.Sprintf("request.resource.resource == 'configmaps' ? request.name != %q : !(%s)", name.Name, expression),
			Message:    Denial,
		}},
	}})
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	w.Create(binding)
	w.Eventually("the policy is in force", func() error {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: SystemNamespace, Name: name.Name}}
		err := w.Cluster.Client.Create(w.context(), probe, client.DryRunAll)
		return Expect(apierrors.IsInvalid(err), "a probe gets: %v", err)
	})
	return func() { w.Delete(binding) }
}

// DenyOwn has admission refuse an operation on the driver's intents or deletion records.
func (w *World) DenyOwn(operation admissionv1.OperationType, resource string) (lift func()) {
	w.t.Helper()
	return w.Deny(operation, resource, fmt.Sprintf("object.spec.driver == %q", w.DriverName))
}
