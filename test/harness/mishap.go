package harness

import (
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// DieCreating stores the claim, and kills the sidecar after the backend has made the volume
// and before the reply. It returns the claim and the volume's ID.
func (s *Sidecar) DieCreating(b ClaimBuilder) (*corev1.PersistentVolumeClaim, string) {
	w := s.world
	w.t.Helper()
	gate := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect})
	claim := b.Create()
	volume := w.Driver.WaitVolumeOf(claim)
	s.Kill()
	gate.Release()
	return claim, volume
}

// WaitVolumeOf waits until the backend holds a volume with the claim's VolumeName, and returns its ID.
func (d *Driver) WaitVolumeOf(claim *corev1.PersistentVolumeClaim) (id string) {
	d.world.t.Helper()
	d.world.Eventually("the backend holds a volume for claim "+claim.Name, func() error {
		for _, volume := range d.Volumes() {
			if id = volume.ID; volume.Name == VolumeName(claim) {
				return nil
			}
		}
		return fmt.Errorf("it holds none")
	})
	return id
}

// Fill writes data that is the volume's own, for WantIntact to find.
func (d *Driver) Fill(volumeID string) {
	d.world.t.Helper()
	d.WriteData(volumeID, "data of "+volumeID)
}

// BindAndFill is Bind, then Fill.
func (b ClaimBuilder) BindAndFill() (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	b.world.t.Helper()
	claim, pv := b.Bind()
	b.world.Driver.Fill(pv.Spec.CSI.VolumeHandle)
	return claim, pv
}

// WantIntact fails unless the volumes have what Fill wrote, and no DeleteVolume ever named one of them.
func (d *Driver) WantIntact(volumeIDs ...string) {
	d.world.t.Helper()
	for _, id := range volumeIDs {
		d.WantData(id, "data of "+id)
	}
	for _, call := range d.Calls(sampledriver.DeleteVolume, "") {
		id := call.Request.(interface{ GetVolumeId() string }).GetVolumeId()
		must(d.world.t, Expect(!slices.Contains(volumeIDs, id), "DeleteVolume was called for %s", id))
	}
}

// pastGrace outlasts the grace period and the longest backoff of a sidecar with the default options.
const pastGrace = 2500 * time.Millisecond

// WantKept is WantIntact for as long as it would take a sidecar to delete an orphan.
func (d *Driver) WantKept(volumeIDs ...string) {
	d.world.t.Helper()
	d.world.Consistently("the volumes are kept", pastGrace, func() error {
		d.WantIntact(volumeIDs...)
		return nil
	})
}

// WantNoMoreCalls fails if the method is called in the time that a retry would take.
func (d *Driver) WantNoMoreCalls(method string) {
	d.world.t.Helper()
	before := len(d.Calls(method, ""))
	d.world.Consistently(method+" is not called again", pastGrace, func() error {
		now := len(d.Calls(method, ""))
		return Expect(now == before, "there were %d calls, and are %d now", before, now)
	})
}

// SetReclaimPolicy changes a PV's policy.
func (w *World) SetReclaimPolicy(pv *corev1.PersistentVolume, policy corev1.PersistentVolumeReclaimPolicy) {
	w.t.Helper()
	w.Update(pv, func() { pv.Spec.PersistentVolumeReclaimPolicy = policy })
}

// Denial is the message with which the API server refuses what Deny names.
const Denial = "denied by the cluster's policy"

// Deny has admission refuse an operation on those objects of a resource for which a CEL
// expression holds, until the returned function is called.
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
