package plugin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/inventory"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/process"
	"github.com/volume-ledger/volume-ledger/test/proxy"
)

const ebsDriver = "ebs.csi.aws.com"

type verdicts map[string]inventory.Verdict

// wantReport runs report, and compares all that it shows.
func (o *operator) wantReport(want verdicts, args ...string) inventory.Report {
	o.t.Helper()
	report, got := decode[inventory.Report](o.run(append([]string{"report", "-o", "json"}, args...)...).want(0)), verdicts{}
	for _, v := range report.Volumes {
		got[v.ID] = v.Verdict
	}
	if diff := cmp.Diff(want, got); diff != "" {
		o.t.Errorf("report %q (-want +got):\n%s", args, diff)
	}
	return report
}

// detachedDisks is a listing of EBS, in which each ID has the claim of that name in the namespace.
func detachedDisks(namespace, created string, ids ...string) string {
	type tag struct{ Key, Value string }
	var disks []map[string]any
	for _, id := range ids {
		disks = append(disks, map[string]any{
			"VolumeId": id, "Size": 100, "VolumeType": "gp3", "State": "available", "CreateTime": created,
			"Tags": []tag{{"kubernetes.io/created-for/pvc/namespace", namespace}, {"kubernetes.io/created-for/pvc/name", id}},
		})
	}
	encoded, _ := json.Marshal(map[string]any{"Volumes": disks}) // These types always encode.
	return string(encoded)
}

const longAgo = "2024-01-01T00:00:00Z"

// onEBS binds a claim to a PV for the disk vol-NAME.
func (o *operator) onEBS(name string) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	o.t.Helper()
	claim := o.Claim(name, o.class).Object()
	o.Create(o.PVReservedFor(claim, name, corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: ebsDriver, VolumeHandle: "vol-" + name}}))
	o.Create(claim)
	return claim, o.WaitBound(claim)
}

func (o *operator) pod(name string, phase corev1.PodPhase, source corev1.VolumeSource) {
	o.t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: name}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "main", Image: "none"}}, Volumes: []corev1.Volume{{Name: "scratch", VolumeSource: source}},
	}}
	o.Create(pod)
	o.UpdateStatus(pod, func() { pod.Status.Phase = phase })
}

func mounts(claim *corev1.PersistentVolumeClaim) corev1.VolumeSource {
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
}

// useContexts gives the operator a kubeconfig with a context for each of the files. One more is down.
func (o *operator) useContexts(current string, kubeconfigs map[string]string) {
	o.t.Helper()
	merged := clientcmdapi.NewConfig()
	for name, path := range kubeconfigs {
		config, err := clientcmd.LoadFromFile(path)
		o.Must(err)
		context := config.Contexts[config.CurrentContext]
		merged.Clusters[name], merged.AuthInfos[name] = config.Clusters[context.Cluster], config.AuthInfos[context.AuthInfo]
		merged.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name, Namespace: "default"}
	}
	closed, err := process.FreeAddress()
	merged.Clusters["down"], merged.Contexts["down"] = &clientcmdapi.Cluster{Server: "http://" + closed}, &clientcmdapi.Context{Cluster: "down"}
	merged.CurrentContext, o.kubeconfig = current, filepath.Join(o.Dir, "contexts.kubeconfig")
	if err != nil || clientcmd.WriteToFile(*merged, o.kubeconfig) != nil {
		o.t.Fatal("cannot write a kubeconfig", err)
	}
}

func TestReportOnClustersWithNothingInstalled(t *testing.T) {
	t.Parallel()
	o := &operator{World: harness.StartCluster(t, harness.Options{NoChart: true}).NewNamedWorld(t, "shop"), t: t}
	o.class = o.Class("gp3").Parameter("type", "gp3").With(func(class *storagev1.StorageClass) { class.Provisioner = ebsDriver }).Create()
	noPVs := o.save("none.json", o.Kubectl("get", "--raw", "/api/v1/persistentvolumes"))

	mounted, _ := o.onEBS("mounted")
	o.pod("web", corev1.PodRunning, mounts(mounted))
	finished, _ := o.onEBS("finished")
	o.pod("job", corev1.PodSucceeded, mounts(finished))
	ephemeral, _ := o.onEBS("build-scratch")
	ephemeral.Spec.VolumeName = ""
	o.pod("build", corev1.PodPending, corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: ephemeral.Spec}}})
	deleted, pv := o.onEBS("deleted")
	o.DeleteAndWait(deleted)
	o.WaitReleased(pv)

	// The second cluster is the package's, where a database is scaled down.
	staging := &operator{World: harness.New(t), t: t}
	staging.class = staging.Class("gp3").Create()
	staging.onEBS("staging")
	api := proxy.StartAPI(t, o.Cluster.Kubeconfig())
	o.useContexts("prod", map[string]string{"prod": o.Cluster.Kubeconfig(), "staging": staging.Cluster.Kubeconfig(), "watched": api.Kubeconfig})

	live := verdicts{"vol-mounted": inventory.InUse, "vol-build-scratch": inventory.InUse, "vol-finished": inventory.Idle, "vol-deleted": inventory.Released}
	o.wantReport(live)
	o.run("report", "--exit-code").want(2, "Waste: 2 disks, 2Gi, about 0.16 USD a month.", "Context prod (", "4 PVs", "aws ec2 describe-volumes").without("vol-mounted", "may not list")
	o.run("report", "--exit-code", "-n", "billing").want(0, "No waste found in namespace billing.")
	o.run("report", "--exit-code", "--driver", "ebs.csi.aws.con").want(1, "spelling")

	disks := "--disks=" + o.save("disks.json", detachedDisks("shop", longAgo, "vol-mounted", "vol-finished", "vol-deleted", "vol-staging", "vol-leaked"))
	joined := verdicts{"vol-mounted": inventory.InUse, "vol-finished": inventory.Idle, "vol-deleted": inventory.Released, "vol-staging": inventory.Idle, "vol-leaked": inventory.Unmatched}
	both := o.wantReport(joined, disks, "--contexts=prod,staging", "--driver", ebsDriver)
	if len(both.Missing) != 1 || both.Missing[0].ID != "vol-build-scratch" || len(both.Clusters) != 2 || both.Clusters[0].Server == both.Clusters[1].Server {
		t.Errorf("got the clusters %+v, and %d missing disks", both.Clusters, len(both.Missing))
	}
	o.wantReport(joined, disks, "--context=prod", "--pvs", o.save("staging.json", staging.Kubectl("get", "pv", "-o", "json")), "--pvs", noPVs, "--driver", ebsDriver)
	o.run("report", disks, "--contexts=staging,prod", "--verdict=Unmatched", "-o", "name").wantStdout("vol-leaked\n").want(0, "Context staging", "Context prod")

	// With no pods to go by, a detached disk is idle.
	onlyPVs := o.as("auditor", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"persistentvolumes"}, Verbs: []string{"list"}})
	live["vol-finished"], joined["vol-mounted"], joined["vol-staging"] = inventory.InUse, inventory.Idle, inventory.Unmatched
	o.wantReport(live, onlyPVs, "--contexts=prod")
	o.wantReport(joined, onlyPVs, disks)
	o.run("report", onlyPVs).want(0, "Pods of prod, which you may not list")
	o.wantReport(joined, disks, "--pvs", o.save("prod.yaml", o.Kubectl("get", "pv", "-o", "yaml")))

	o.wantNoClusterToLookEmpty(api, disks)
}

func (o *operator) wantNoClusterToLookEmpty(api *proxy.API, disks string) {
	fails := func(cause string, args ...string) {
		o.t.Helper()
		o.run(append([]string{"report", disks, "--exit-code", "--verdict=Unmatched", "-o", "name"}, args...)...).want(1, cause).wantStdout("")
	}
	fails("context down cannot be read", "--contexts=prod,down")
	fails(`"stagign" does not exist`, "--contexts=prod,stagign")
	fails("--contexts is empty", "--contexts=prod,")
	fails("forbidden", "--as=nobody")
	for resource, status := range map[string]int{"persistentvolumes": http.StatusNotFound, "pods": http.StatusInternalServerError, ledgerv1.Plural: http.StatusUnauthorized} {
		rule := api.Answer(status, func(r proxy.Request) bool { return r.Resource == resource })
		fails("context watched cannot be read", "--context=watched")
		rule.Release()
	}
	if o.run("report", disks, "--context=watched").want(0); len(api.Writes()) > 0 {
		o.t.Errorf("the report wrote: %+v", api.Writes())
	}

	refused, err := o.Cluster.Command(o.t.Context(), "kubectl", "get", "pv", "-o", "json", "--as=nobody")
	o.Must(err)
	fails("refused.json: ", "--pvs", o.save("refused.json", o.capture(refused).want(1, "Forbidden").stdout))
}

func TestReportLeavesOutAPasswordInTheServersURL(t *testing.T) {
	const password = "not-for-the-report"
	o := withoutSidecar(t)
	config, err := clientcmd.BuildConfigFromFlags("", o.Cluster.Kubeconfig())
	if err != nil {
		t.Fatal(err)
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		t.Fatal(err)
	}
	// The API server takes no passwords, so such a URL is a gateway's.
	gateway := httptest.NewServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.Header.Del("Authorization")
		r.SetURL(&url.URL{Scheme: "https", Host: strings.TrimPrefix(config.Host, "https://")})
	}})
	defer gateway.Close()
	address := gateway.Listener.Addr().String()
	o.kubeconfig = o.save("gateway.kubeconfig", fmt.Sprintf(
		`{clusters: [{name: c, cluster: {server: "http://me:%s@%s"}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}`, password, address))

	for _, format := range []string{"wide", "name", "json", "html"} {
		o.run("report", "-o", format).want(0, address).without(password)
	}
	gateway.Close()
	o.run("report").want(1, "cannot be read").without(password)
}

func TestReportShowsWhatOnlyTheLedgerKnows(t *testing.T) {
	o := start(t, holdPolicy)
	orphan, retained := o.orphan("orphan", ledgerv1.ReasonPolicyHold), o.retained("retained")
	_, idle, _ := o.inUse("idle")
	claim, delayed, _ := o.inUse("delayed")
	o.Update(delayed, func() { metav1.SetMetaDataAnnotation(&delayed.ObjectMeta, ledgerv1.DeletionDelayAnnotation, "24h") })
	o.DeleteAndWait(claim)
	o.WaitReason(claim, ledgerv1.ReasonDeletionDelayed)

	report := o.wantReport(verdicts{
		orphan.Spec.VolumeHandle: inventory.Recorded, retained.Spec.VolumeHandle: inventory.Recorded,
		idle.Spec.CSI.VolumeHandle: inventory.Idle, delayed.Spec.CSI.VolumeHandle: inventory.Released,
	}, "--driver", o.DriverName)
	reasons := map[string]string{}
	for _, v := range report.Volumes {
		reasons[v.Claim] = v.Reason
	}
	if diff := cmp.Diff(map[string]string{"orphan": "PolicyHold", "retained": "Retained", "idle": "", "delayed": "DeletionDelayed"}, reasons); diff != "" {
		t.Error(diff)
	}
	text := o.run("report", "-n", o.Namespace).want(0, "Waste in namespace "+o.Namespace+": 4 disks, 4Gi.", "reads no listing").without("USD").stdout
	if strings.Contains(text, "delete") {
		t.Error("the report suggests a deletion")
	}
	o.wantVolumes(4)
}

// A kubeconfig often has a context for each namespace or user of one cluster.
func TestReportCountsAVolumeOnceThatTwoContextsShow(t *testing.T) {
	o, withoutHandle, _ := unresolved(t)
	o.useContexts("admin", map[string]string{"admin": o.Cluster.Kubeconfig(), "shop": o.Cluster.Kubeconfig()})

	for _, contexts := range []string{"admin", "admin,shop"} {
		o.run("report", "--contexts", contexts, "-n", o.Namespace).want(0, "2 disks, 2Gi.", withoutHandle.Name)
	}
}
