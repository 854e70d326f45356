package docs_test

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	exampleImage  = "registry.example.com/volume-ledger"
	exporterImage = "kubectl get deployment volume-ledger-exporter -n volume-ledger -o jsonpath='{..image}'"
)

// start runs a driver and a sidecar, and makes the class that the pages call "standard".
func (r *reader) start(sidecarFlags ...string) (*harness.Sidecar, *storagev1.StorageClass) {
	r.t.Helper()
	r.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{List: true}})
	return r.StartSidecar(sidecarFlags...), r.Class("standard").Create()
}

func (r *reader) installThePlugin() {
	r.t.Helper()
	r.run("go install")
	r.check(`"$GOBIN/kubectl-volumeledger" --help`).prints("report")
}

// waitInstalled covers the moment in which the API server takes up the chart's CRDs and roles.
func (r *reader) waitInstalled() {
	r.t.Helper()
	must(r.t, r.Cluster.WaitServed(r.t.Context(), ledgerv1.SchemeGroupVersion, ledgerv1.Plural, ledgerv1.DeletionPlural, ledgerv1.PausePlural))
	r.Eventually("the sidecar's account may create intents", func() error {
		_, err := r.Cluster.Kubectl(r.t.Context(), "auth", "can-i", "create", ledgerv1.Plural, "--as", "system:serviceaccount:"+harness.SystemNamespace+":"+harness.SidecarAccount)
		return err
	})
}

func tryTheREADME(r *reader) {
	r.installThePlugin()
	r.StartDriver(sampledriver.Config{})
	r.releasedVolume(r.Namespace, "forgotten", day)
	r.run("kubectl volumeledger report").prints("Released", "forgotten")
	r.run("kubectl volumeledger report --disks").asShown()

	r.run("helm install")
	r.waitInstalled()
	r.check(exporterImage).prints(exampleImage)
	r.StartSidecar()
	claim, _ := r.Claim("data", r.Class("standard").Create()).Bind()
	r.WaitIntent(claim, ledgerv1.PhaseBound)
}

func install(r *reader) {
	r.StartDriver(sampledriver.Config{})
	claim := r.Claim("data", r.Class("standard").Create()).Create()
	r.OtherProvisioner().Serve(claim)
	volume := r.WaitBound(claim).Spec.CSI.VolumeHandle
	r.Driver.Fill(volume)

	r.installThePlugin()
	r.save("ledger-values.yaml")
	r.run("helm install")
	r.waitInstalled()
	r.check(exporterImage).prints(exampleImage)
	r.check("kubectl auth can-i create deletionpauses --as ana --as-group storage-oncall")
	r.run("kubectl volumeledger doctor").prints("not covered")

	r.StartSidecar()
	r.WaitIntent(claim, ledgerv1.PhaseBound)
	r.run("kubectl get volumeintents").prints(harness.VolumeName(claim), "Bound")
	r.run("kubectl volumeledger doctor").omits("Warning").asShown()
	r.Driver.WantIntact(volume)

	r.renderTheGitOpsManifests()
	r.checkTheMonitoringFiles()
}

// renderTheGitOpsManifests gives helm what Argo CD and Flux would give it. Neither tool runs.
func (r *reader) renderTheGitOpsManifests() {
	var argo struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			Source struct {
				Path string
				Helm struct{ ValuesObject runtime.RawExtension }
			}
			Destination struct{ Namespace string }
		}
	}
	var flux struct {
		Spec struct {
			ReleaseName, TargetNamespace string
			Chart                        struct{ Spec struct{ Chart string } }
			Values                       runtime.RawExtension
		}
	}
	must(r.t, yaml.Unmarshal([]byte(r.translate(r.take("yaml", "# Argo CD").text)), &argo))
	must(r.t, yaml.Unmarshal([]byte(r.translate(r.take("yaml", "# Flux").text)), &flux))

	render := func(release, chart, namespace string, values runtime.RawExtension) {
		r.write("gitops.json", string(values.Raw))
		r.check(fmt.Sprintf("helm template %s %s -n %s -f gitops.json > rendered.yaml", release, chart, namespace))
		rendered := readFile(r.t, r.dir, "rendered.yaml")
		for _, want := range []string{exampleImage, harness.SidecarAccount, "argocd.argoproj.io/sync-options: Prune=false", "kustomize.toolkit.fluxcd.io/prune: disabled"} {
			if !strings.Contains(rendered, want) {
				r.t.Errorf("the chart with the values %s lacks %q", values.Raw, want)
			}
		}
		if release != harness.Release || namespace != harness.SystemNamespace {
			r.t.Errorf("the release is %s/%s, which the other pages do not use", namespace, release)
		}
	}
	render(argo.Metadata.Name, argo.Spec.Source.Path, argo.Spec.Destination.Namespace, argo.Spec.Source.Helm.ValuesObject)
	render(flux.Spec.ReleaseName, flux.Spec.Chart.Spec.Chart, flux.Spec.TargetNamespace, flux.Spec.Values)
}

func (r *reader) checkTheMonitoringFiles() {
	r.save("monitoring-values.yaml")
	for _, template := range []string{"service-monitor", "prometheus-rule"} {
		r.check("helm template charts/volume-ledger -f monitoring-values.yaml -s templates/" + template + ".yaml | grep release:").prints("kube-prometheus-stack")
	}
	r.save("prometheus.yaml")
	r.check("cp charts/volume-ledger/files/alerts.yaml . && promtool check config prometheus.yaml").prints("1 rule files found")
}

// upgrade changes only the image's tag. `make upgrade` starts from a real older release.
func upgrade(r *reader) {
	r.Cluster.InstallChart(r.t, "--set", "image.tag=older")
	sidecar, class := r.start()
	claim, pv := r.Claim("data", class).BindAndFill()
	intent := r.WaitIntent(claim, ledgerv1.PhaseBound)

	values := parsePage(readFile(r.t, root, firstTask.page)).find("yaml", "# ledger-values.yaml")
	r.write("ledger-values.yaml", r.translate(values.text))
	r.run("helm upgrade")
	r.check(exporterImage).prints(exampleImage).omits("older")
	sidecar.Restart()
	later, _ := r.Claim("later", class).Bind()
	r.WaitIntent(later, ledgerv1.PhaseBound)

	r.installThePlugin()
	r.run("kubectl volumeledger doctor").prints("2 intents").omits("Warning")
	r.Driver.WantIntact(pv.Spec.CSI.VolumeHandle)
	if !r.Exists(intent) {
		r.t.Error("the upgrade replaced or removed an intent")
	}
}

func leave(r *reader) {
	sidecar, class := r.start()
	r.check("kubectl annotate storageclass standard volumeledger.io/deletion-delay=24h")
	r.tearDown(class)
	sidecar = r.rollBack(sidecar, class)

	r.run("helm uninstall")
	r.check("kubectl get deployments -n volume-ledger").prints("No resources found")
	_, pv := r.Claim("after", class).BindAndFill()

	sidecar.Stop()
	r.run("kubectl delete crd")
	r.run("kubectl delete clusterrole")
	r.check("kubectl get crd,clusterrole,clusterrolebinding,rolebinding -A -o name | sed -n /volume-*ledger/p").omits("ledger")
	r.Driver.WantIntact(pv.Spec.CSI.VolumeHandle)
	r.wantVolumes(3)
}

func (r *reader) tearDown(class *storagev1.StorageClass) {
	namespace := r.Name("shop")
	r.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	// The claim is gone some seconds before its namespace is, and the test waits only for the claim.
	r.rename("namespace shop", "namespace --wait=false "+namespace)
	claim, _ := r.Claim("data", class).With(func(c *corev1.PersistentVolumeClaim) { c.Namespace = namespace }).Bind()
	r.WaitIntent(claim, ledgerv1.PhaseBound)
	r.releasedVolume(namespace, "old", day)

	const status, remove = "kubectl volumeledger status --exit-code", "kubectl volumeledger delete"
	r.runFailing(status, 3).prints(r.take(commandLanguage, remove).text)
	r.run("kubectl delete namespace")
	r.WaitReason(claim, ledgerv1.ReasonDeletionDelayed)
	r.runFailing(status, 2)
	r.answer(remove, "delete")
	r.wantVolumes(0)
	r.WaitEmpty()
	r.run(status)

	r.check("cp docs/sample/disks.json .")
	r.runFailing("kubectl volumeledger report", 2).prints("Unmatched")
}

// rollBack leaves two volumes, and returns the sidecar that has come back.
func (r *reader) rollBack(sidecar *harness.Sidecar, class *storagev1.StorageClass) *harness.Sidecar {
	waiting, pv := r.Claim("data", class).BindAndFill()
	r.Delete(waiting)
	r.WaitReason(waiting, ledgerv1.ReasonDeletionDelayed)
	retained, retainedPV := r.Claim("archive", r.Class("retained").Retain().Create()).BindAndFill()
	r.WaitIntent(retained, ledgerv1.PhaseBound)
	r.DeleteAndWait(retained, retainedPV)
	r.WaitIntent(retained, ledgerv1.PhaseRetained)

	r.run("kubectl volumeledger status --driver").prints("DeletionDelayed", "Retained")
	r.answer("kubectl volumeledger eject", "y").asShown()
	if r.Refresh(pv); pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
		r.t.Errorf("the waiting PV has the policy %s, so another provisioner would delete its volume", pv.Spec.PersistentVolumeReclaimPolicy)
	}
	sidecar.Stop()
	r.run("kubectl volumeledger eject").prints(retainedPV.Name)
	r.run("kubectl delete volumeintents")
	r.WaitNoIntent(retained)

	r.run("kubectl create -f")
	sidecar = sidecar.Restart()
	r.WaitReason(retained, ledgerv1.ReasonImported)
	r.Driver.WantIntact(pv.Spec.CSI.VolumeHandle, retainedPV.Spec.CSI.VolumeHandle)
	return sidecar
}
