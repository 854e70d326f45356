package harness

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PVs are those that the world's driver serves, or that a claim in its namespace had.
func (w *World) PVs() []corev1.PersistentVolume {
	w.t.Helper()
	volumes, err := w.volumes()
	w.Must(err)
	return volumes
}

func (w *World) volumes() ([]corev1.PersistentVolume, error) {
	var list corev1.PersistentVolumeList
	err := w.Cluster.Client.List(w.context(), &list)
	return slices.DeleteFunc(list.Items, func(pv corev1.PersistentVolume) bool {
		ours := pv.Spec.CSI != nil && pv.Spec.CSI.Driver == w.DriverName ||
			pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.Namespace == w.Namespace
		return !ours
	}), err
}

// Events are those about this object, by UID.
func (w *World) Events(object client.Object) []corev1.Event {
	w.t.Helper()
	events, err := w.eventsOf(object)
	w.Must(err)
	return events
}

func (w *World) eventsOf(object client.Object) ([]corev1.Event, error) {
	var list corev1.EventList
	err := w.Cluster.Client.List(w.context(), &list, client.InNamespace(object.GetNamespace()),
		client.MatchingFields{"involvedObject.uid": string(object.GetUID())})
	return list.Items, err
}
