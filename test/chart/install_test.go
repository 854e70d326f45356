package chart_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func helm(t *testing.T, cluster *harness.Cluster, args ...string) string {
	t.Helper()
	output, err := cluster.Helm(t.Context(), append(args, "--namespace", harness.SystemNamespace)...)
	harness.Must(t, err)
	return output
}

func wantContains(t *testing.T, text, fragment string) {
	t.Helper()
	if !strings.Contains(text, fragment) {
		t.Errorf("%q is not in:\n%s", fragment, text)
	}
}

// olderChart is the chart with a CRD that cannot be selected by driver.
func olderChart(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	harness.Must(t, os.CopyFS(dir, os.DirFS(chart)))
	crd := filepath.Join(dir, "files", "volumeledger.io_volumeprovisioningintents.yaml")
	older := strings.Replace(read(t, crd), "selectableFields:\n    - jsonPath: .spec.driver\n", "selectableFields:\n", 1)
	harness.Must(t, os.WriteFile(crd, []byte(older), 0o600))
	return dir
}

// installOperatorKinds stands in for the Prometheus operator, of which the chart needs only that the kinds exist.
func installOperatorKinds(t *testing.T, w *harness.World) {
	t.Helper()
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		plural := strings.ToLower(kind) + "s"
		w.Kubectl("create", "--filename", write(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: `+plural+`.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: `+kind+`, plural: `+plural+`}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`))
		w.Must(w.Cluster.WaitServed(t.Context(), schema.GroupVersion{Group: "monitoring.coreos.com", Version: "v1"}, plural))
	}
}

func TestInstallAndUpgrade(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoChart: true})
	w := cluster.NewWorld(t)
	selectByDriver := func() error {
		_, err := cluster.Kubectl(t.Context(), "get", crdName, "--field-selector", ledgerv1.FieldDriver+"=x")
		return err
	}

	notes := helm(t, cluster, "install", harness.Release, olderChart(t))
	wantContains(t, notes, "No account has the sidecar's role yet")
	wantContains(t, notes, "No PrometheusRule was created")
	harness.Must(t, cluster.WaitServed(t.Context(), ledgerv1.SchemeGroupVersion, ledgerv1.Plural))
	if err := selectByDriver(); err == nil || !strings.Contains(err.Error(), "not supported") {
		t.Fatalf("selecting by driver with the older CRD: %v", err)
	}

	installOperatorKinds(t, w)
	cluster.InstallChart(t, "--set", "serviceMonitor.labels.release=stack,prometheusRule.labels.release=stack")
	w.Eventually("the CRD is upgraded", selectByDriver)
	found := w.Kubectl("get", "servicemonitors,prometheusrules", "--all-namespaces", "--selector", "release=stack", "--output", "name")
	if len(strings.Fields(found)) != 2 {
		t.Errorf("the stack's label selects %q, want a monitor and a rule", found)
	}

	cluster.InstallChart(t, "--set", "sidecars.serviceAccounts[1].name=other,sidecars.serviceAccounts[1].namespace="+w.Namespace)
	mayRenew := func(namespace string) error {
		_, err := cluster.Kubectl(t.Context(), "auth", "can-i", "update", "leases", "--namespace", namespace, "--as", "system:serviceaccount:"+w.Namespace+":other")
		return err
	}
	w.Eventually("an account may renew a Lease in its own namespace", func() error { return mayRenew(w.Namespace) })
	if mayRenew(metav1.NamespaceSystem) == nil {
		t.Error("it may renew the Leases of kube-system too")
	}

	helm(t, cluster, "upgrade", harness.Release, chart, "--reset-values")
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "volume-ledger-sidecar"}}
	if w.Refresh(binding); len(binding.Subjects) > 0 {
		t.Errorf("accounts that were taken out of the values are still bound: %v", binding.Subjects)
	}
}

func TestUninstallLeavesSidecarsWorking(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{})
	w := cluster.NewWorld(t)
	w.StartDriver(sampledriver.Config{})
	sidecar := w.StartSidecar()
	class := w.Class("fast").Create()
	before, pv := w.Claim("before", class).Bind()
	intent := w.WaitIntent(before, ledgerv1.PhaseBound)
	w.Driver.WriteData(pv.Spec.CSI.VolumeHandle, "precious")

	pause := &ledgerv1.DeletionPause{ObjectMeta: metav1.ObjectMeta{Name: ledgerv1.PauseName(w.DriverName)}}
	w.Create(pause)

	helm(t, cluster, "uninstall", harness.Release)
	w.WaitGone(
		&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: exporterName}},
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: exporterName}},
	)
	// A new process checks the CRD and its rights afresh.
	sidecar.Restart()
	after, _ := w.Claim("after", class).Bind()
	w.WaitIntent(after, ledgerv1.PhaseBound)

	cluster.InstallChart(t)
	if !w.Exists(intent) || !w.Exists(pv) {
		t.Error("the first volume lost its intent or its PV")
	}
	w.Driver.WantData(pv.Spec.CSI.VolumeHandle, "precious")
	if !w.Exists(pause) {
		t.Error("the pause was lifted")
	}
}

func TestExporterPodMeetsTheRestrictedStandard(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Kubectl("label", "namespace", w.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	w.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: exporterName}})
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "exporter"}, Spec: deployment(t, "").Spec.Template.Spec}

	lax := pod.DeepCopy()
	lax.Spec.SecurityContext = nil
	w.Eventually("the standard is enforced", func() error {
		err := w.Cluster.Client.Create(t.Context(), lax.DeepCopy(), client.DryRunAll)
		return harness.Expect(err != nil && strings.Contains(err.Error(), "PodSecurity"), "creating a lax pod: %v", err)
	})
	w.Must(w.Cluster.Client.Create(t.Context(), pod, client.DryRunAll))
}

func TestViewersCanLookAndNotTouch(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t)
	claim, _ := w.Claim("data", w.Class("fast").Create()).Bind()
	intent := w.WaitIntent(claim, ledgerv1.PhaseBound)
	binding := render(t, "viewers: {subjects: [{kind: User, name: viewer}]}")["ClusterRoleBinding/volume-ledger-viewer"]
	w.Create(binding)

	for _, args := range [][]string{
		{"get", "volumeintents"},
		{"volumeledger", "status"},
		{"volumeledger", "explain", "pvc/data", "--namespace", w.Namespace},
	} {
		w.Eventually("the viewer can run "+strings.Join(args, " "), func() error {
			_, err := w.Cluster.Kubectl(t.Context(), append(args, "--as", "viewer")...)
			return err
		})
	}
	if _, err := w.Cluster.Kubectl(t.Context(), "delete", crdName, intent.Name, "--as", "viewer"); err == nil || !strings.Contains(err.Error(), "Forbidden") {
		t.Errorf("the viewer deleting an intent: %v", err)
	}
}

func TestOperatorsCanPauseAndOrderButNotDeletePersistentVolumes(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	objects := render(t, "operators: {subjects: [{kind: User, name: operator}]}")
	w.Create(objects["ClusterRoleBinding/volume-ledger-operator"])
	w.Create(objects["ClusterRoleBinding/volume-ledger-operator-viewer"])
	may := func(verb, resource string) error {
		_, err := w.Cluster.Kubectl(t.Context(), "auth", "can-i", verb, resource, "--as", "operator")
		return err
	}

	for verb, resource := range map[string]string{"create": "deletionpauses", "delete": "deletionpauses", "patch": crdName, "list": "volumedeletions"} {
		w.Eventually("the operator may "+verb+" "+resource, func() error { return may(verb, resource) })
	}
	for _, resource := range []string{"persistentvolumes", "volumedeletions"} {
		if may("delete", resource) == nil {
			t.Errorf("the operator may delete %s", resource)
		}
	}
}
