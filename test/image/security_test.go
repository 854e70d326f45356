package image_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

func TestChartsPodsAreAdmittedAtTheRestrictedLevel(t *testing.T) {
	t.Parallel()
	for name, helmArgs := range map[string][]string{
		"default values": nil,
		"for OpenShift":  {"--set", "exporter.podSecurityContext.runAsUser=null,exporter.podSecurityContext.runAsGroup=null"},
	} {
		t.Run(name, func(t *testing.T) {
			w := world{harness.New(t), t}
			// A label that is added later would reach the API server's cache only after a while.
			namespace := w.Name("restricted")
			w.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
				Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
			}})
			for workload, template := range w.chartPods(helmArgs...) {
				good := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
				good.Namespace, good.GenerateName = namespace, workload+"-"
				// The baseline level would admit this one.
				bad := good.DeepCopy()
				bad.Spec.Containers[0].SecurityContext = nil

				w.Create(good)
				if err := w.Cluster.Client.Create(t.Context(), bad); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), `PodSecurity "restricted`) {
					t.Errorf("%s without its container's security context: got %v, want a refusal", workload, err)
				}
			}
		})
	}
}
