// Package events writes the sidecar's Kubernetes events, with bounded text.
package events

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	recordutil "k8s.io/client-go/tools/record/util"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// Reason is the reason of an event.
type Reason string

// The first five are csi-provisioner's.
const (
	Provisioning          Reason = "Provisioning"
	ProvisioningSucceeded Reason = "ProvisioningSucceeded"
	ProvisioningFailed    Reason = "ProvisioningFailed"
	VolumeDelete          Reason = "VolumeDelete"
	VolumeFailedDelete    Reason = "VolumeFailedDelete"

	IntentUpdateFailed Reason = "IntentUpdateFailed"
	VolumeKept         Reason = "VolumeKept"
	OrphanHeld         Reason = "OrphanHeld"
	OrphanDeleted      Reason = "OrphanDeleted"
	OrderRefused       Reason = "OrderRefused"
	IntentUnreadable   Reason = "IntentUnreadable"
)

// Writer writes core events.
type Writer struct {
	client   typedcorev1.EventsGetter
	source   corev1.EventSource
	recorder record.EventRecorder
}

// NewWriter returns a writer of events from one component.
func NewWriter(client typedcorev1.EventsGetter, broadcaster record.EventBroadcaster, scheme *runtime.Scheme, component string) *Writer {
	source := corev1.EventSource{Component: component}
	return &Writer{client: client, source: source, recorder: broadcaster.NewRecorder(scheme, source)}
}

// Recorder returns the underlying recorder.
func (e *Writer) Recorder() record.EventRecorder { return e.recorder }

// Normal queues an event.
func (e *Writer) Normal(about runtime.Object, reason Reason, message string) {
	e.recorder.Event(about, corev1.EventTypeNormal, string(reason), text.Line(message, v1alpha1.MaxMessageLength))
}

// Warning queues a warning.
func (e *Writer) Warning(about runtime.Object, reason Reason, message string) {
	e.recorder.Event(about, corev1.EventTypeWarning, string(reason), text.Line(message, v1alpha1.MaxMessageLength))
}

// Succeeded tells a claim of its PV. It waits for the write: there is one for
// each claim of a burst, and the recorder drops what it cannot keep up with.
func (e *Writer) Succeeded(ctx context.Context, claim *corev1.ObjectReference, pv string) error {
	now := metav1.Now()
	_, err := e.client.Events(claim.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:          metav1.ObjectMeta{Name: recordutil.GenerateEventName(claim.Name, now.UnixNano())},
		InvolvedObject:      *claim,
		Type:                corev1.EventTypeNormal,
		Reason:              string(ProvisioningSucceeded),
		Message:             "Successfully provisioned volume " + pv,
		Source:              e.source,
		ReportingController: e.source.Component,
		FirstTimestamp:      now,
		LastTimestamp:       now,
		Count:               1,
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("writing an event for claim %s/%s: %w", claim.Namespace, claim.Name, err)
	}
	return nil
}

// ClaimOf refers to the claim of a spec that has one.
func ClaimOf(spec *v1alpha1.IntentSpec) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: "v1", Kind: "PersistentVolumeClaim",
		Namespace: spec.Claim.Namespace, Name: spec.Claim.Name, UID: spec.Claim.UID,
	}
}
