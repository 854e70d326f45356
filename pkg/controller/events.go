package controller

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

// EventReason is the reason of an event.
type EventReason string

// The first five are csi-provisioner's.
const (
	EventProvisioning          EventReason = "Provisioning"
	EventProvisioningSucceeded EventReason = "ProvisioningSucceeded"
	EventProvisioningFailed    EventReason = "ProvisioningFailed"
	EventVolumeDelete          EventReason = "VolumeDelete"
	EventVolumeFailedDelete    EventReason = "VolumeFailedDelete"

	EventIntentUpdateFailed EventReason = "IntentUpdateFailed"
	EventVolumeKept         EventReason = "VolumeKept"
	EventOrphanHeld         EventReason = "OrphanHeld"
	EventOrphanDeleted      EventReason = "OrphanDeleted"
	EventOrderRefused       EventReason = "OrderRefused"
	EventIntentUnreadable   EventReason = "IntentUnreadable"
)

// Events writes core events with bounded text.
type Events struct {
	client   typedcorev1.EventsGetter
	source   corev1.EventSource
	recorder record.EventRecorder
}

// NewEvents returns a writer of events from one component.
func NewEvents(client typedcorev1.EventsGetter, broadcaster record.EventBroadcaster, scheme *runtime.Scheme, component string) *Events {
	source := corev1.EventSource{Component: component}
	return &Events{client: client, source: source, recorder: broadcaster.NewRecorder(scheme, source)}
}

// Recorder returns the underlying recorder.
func (e *Events) Recorder() record.EventRecorder { return e.recorder }

// Normal queues an event.
func (e *Events) Normal(about runtime.Object, reason EventReason, message string) {
	e.recorder.Event(about, corev1.EventTypeNormal, string(reason), text.Line(message, v1alpha1.MaxMessageLength))
}

// Warning queues a warning.
func (e *Events) Warning(about runtime.Object, reason EventReason, message string) {
	e.recorder.Event(about, corev1.EventTypeWarning, string(reason), text.Line(message, v1alpha1.MaxMessageLength))
}

// Succeeded tells a claim of its PV. It waits for the write: there is one for
// each claim of a burst, and the recorder drops what it cannot keep up with.
func (e *Events) Succeeded(ctx context.Context, claim *corev1.ObjectReference, pv string) error {
	now := metav1.Now()
	_, err := e.client.Events(claim.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:          metav1.ObjectMeta{Name: recordutil.GenerateEventName(claim.Name, now.UnixNano())},
		InvolvedObject:      *claim,
		Type:                corev1.EventTypeNormal,
		Reason:              string(EventProvisioningSucceeded),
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
