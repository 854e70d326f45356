package harness

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// CreateSidecarPod stores a pod, its ReplicaSet and its Deployment, and returns them in that order.
// They are the owners that --capacity-ownerref-level chooses from. Nothing runs the pod.
func (w *World) CreateSidecarPod() []client.Object {
	w.t.Helper()
	ownedBy := func(owner client.Object, kind, short string) metav1.ObjectMeta {
		ref := metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))
		return metav1.ObjectMeta{Namespace: SystemNamespace, Name: w.Name(short), OwnerReferences: []metav1.OwnerReference{*ref}}
	}
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": w.Namespace}}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels},
		Spec:       corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "sidecar", Image: "sidecar"}}},
	}
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: SystemNamespace, Name: w.Name("deployment")},
		Spec:       appsv1.DeploymentSpec{Selector: selector, Template: template},
	}
	w.Create(deployment)
	set := &appsv1.ReplicaSet{ObjectMeta: ownedBy(deployment, "Deployment", "set"), Spec: appsv1.ReplicaSetSpec{Selector: selector, Template: template}}
	w.Create(set)
	pod := &corev1.Pod{ObjectMeta: ownedBy(set, "ReplicaSet", "pod"), Spec: template.Spec}
	w.Create(pod)
	return []client.Object{pod, set, deployment}
}
