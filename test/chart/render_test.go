package chart_test

import (
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

// kept is what running sidecars need.
var kept = []string{
	"ClusterRole/volume-ledger-lease", "ClusterRole/volume-ledger-sidecar", "ClusterRoleBinding/volume-ledger-sidecar",
	"CustomResourceDefinition/deletionpauses.volumeledger.io", "CustomResourceDefinition/volumedeletions.volumeledger.io",
	"CustomResourceDefinition/" + crdName,
}

func TestLint(t *testing.T) {
	t.Parallel()
	if output, err := exec.CommandContext(t.Context(), harness.Program(t, "helm"), "lint", "--strict", chart).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestExactlyWhatSidecarsNeedIsSparedFromPruning(t *testing.T) {
	t.Parallel()
	objects := render(t, "{sidecars: {serviceAccounts: [{namespace: csi, name: controller}]}, operators: {subjects: [{kind: Group, name: sre}]}}")
	want := append(slices.Clone(kept), "RoleBinding/volume-ledger-lease")
	for annotation, value := range map[string]string{
		"helm.sh/resource-policy":           "keep",
		"argocd.argoproj.io/sync-options":   "Prune=false,Delete=false",
		"kustomize.toolkit.fluxcd.io/prune": "disabled",
	} {
		var spared []string
		for name, object := range objects {
			if object.GetAnnotations()[annotation] == value {
				spared = append(spared, name)
			}
		}
		slices.Sort(spared)
		if diff := cmp.Diff(want, spared); diff != "" {
			t.Errorf("%s (-want +got):\n%s", annotation, diff)
		}
	}
}

func TestWithoutTheExporterNothingIsLeftThatNeedsIt(t *testing.T) {
	t.Parallel()
	objects := render(t, "{exporter: {enabled: false}, serviceMonitor: {enabled: true}, prometheusRule: {enabled: true}}")
	want := append([]string{"ClusterRole/volume-ledger-operator", "ClusterRole/volume-ledger-viewer"}, kept...)
	slices.Sort(want)
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(objects))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func deployment(t *testing.T, values string) *appsv1.Deployment {
	t.Helper()
	d := &appsv1.Deployment{}
	harness.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(render(t, values)["Deployment/"+exporterName].Object, d, true))
	return d
}

func TestPodValuesReachThePod(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("0", 64)
	pod := deployment(t, `
image: {repository: "host:5000/ledger", tag: outranked, digest: "`+digest+`", pullSecrets: [{name: pull}]}
exporter:
  drivers: [a.example.com, b.example.com]
  port: 9000
  podLabels: {team: storage, app.kubernetes.io/component: other}
  podSecurityContext: {runAsUser: null}
  tolerations: [{operator: Exists}]
  priorityClassName: high
`).Spec.Template
	container := pod.Spec.Containers[0]
	got := []string{
		container.Image, strings.Join(container.Args, " "), pod.Spec.ImagePullSecrets[0].Name, pod.Labels["team"],
		pod.Labels["app.kubernetes.io/component"], string(pod.Spec.Tolerations[0].Operator), pod.Spec.PriorityClassName,
	}
	want := []string{
		"host:5000/ledger@" + digest, "--http-endpoint=:9000 --drivers=a.example.com,b.example.com", "pull", "storage",
		"exporter", "Exists", "high",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if security := pod.Spec.SecurityContext; security.RunAsUser != nil || !*security.RunAsNonRoot || !*container.SecurityContext.ReadOnlyRootFilesystem {
		t.Errorf("the security contexts are %v and %v", security, container.SecurityContext)
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"sidecar: {}": "sidecar",
		"sidecars: {serviceAccounts: [{name: csi}]}":                    "namespace",
		"sidecars: {serviceAccounts: [kube-system/csi]}":                "serviceAccounts",
		"image: {tag: 1.10}":                                            "tag",
		"image: {repository: 'host/ledger:v1'}":                         "repository",
		"exporter: {drivers: ['a, b']}":                                 "drivers",
		"operators: {subjects: [{kind: Team, name: sre}]}":              "kind",
		"serviceMonitor: {enabled: maybe}":                              "enabled",
		"prometheusRule: {overrides: {VolumeOrphaned: {for: 1m}}}":      "VolumeOrphaned",
		"prometheusRule: {overrides: {VolumeIntentHeld: {for: 1 day}}}": "for",
	} {
		if _, err := template(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error about %s", values, err, want)
		}
	}
}
