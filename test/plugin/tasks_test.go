package plugin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// onCall is the user who runs the plugin, with only the permissions of the chart's operator role.
const onCall = "ana"

// These commands cover every driver, so the test has a cluster to itself. Each task starts from what the last one
// left.
func TestAnOperatorsTasksWithOnlyTheChartsRole(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoChart: true, ControlPlane: controlplane.Options{
		Controllers: append(slices.Clone(controlplane.DefaultControllers), "statefulset-controller"),
	}})
	cluster.InstallChart(t, "--set", "operators.subjects[0].kind=User,operators.subjects[0].name="+onCall)
	o := &operator{World: cluster.NewNamedWorld(t, "shop"), t: t}
	o.StartDriver(sampledriver.Config{})
	o.sidecar, o.class = o.StartSidecar(), o.Class("").With(func(c *storagev1.StorageClass) { c.Name = "standard" }).Create()
	o.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "billing"}})

	pruned := o.stopAPrune()
	o.undoADeletedNamespace()
	deleted := o.cleanUpReleasedVolumes()
	o.askWhatBecameOf(pruned, deleted)
	o.tearDown()
}

// typed runs a command: the plugin's as onCall, and kubectl's as the administrator.
func (o *operator) typed(command, answer string) reply {
	o.t.Helper()
	if rest, ok := strings.CutPrefix(command, "kubectl volumeledger "); ok {
		cmd := o.command(append(strings.Fields(rest), "--as="+onCall)...)
		cmd.Stdin = strings.NewReader(answer + "\n")
		return o.capture(cmd).without("WARNING: not checked")
	}
	cmd, err := o.Cluster.Command(o.t.Context(), "kubectl", strings.Fields(command)[1:]...)
	o.Must(err)
	cmd.Dir = o.Dir
	return o.capture(cmd)
}

// stopAPrune returns the handle of a volume that ends up deleted.
func (o *operator) stopAPrune() string {
	claims, handles := map[string]*corev1.PersistentVolumeClaim{}, map[string]string{}
	for _, name := range []string{"data", "cache", "scratch"} {
		claim, pv := o.Claim(name, o.class).BindAndFill()
		claims[name], handles[name] = claim, pv.Spec.CSI.VolumeHandle
	}
	o.typed("kubectl volumeledger pause", "").want(0, "paused for all drivers").without("WARNING")
	for _, claim := range claims {
		o.Delete(claim)
		o.WaitReason(claim, ledgerv1.ReasonDeletionPaused)
	}
	o.sidecar = o.sidecar.Restart()
	provisioned, _ := o.Claim("meanwhile", o.class).Bind()

	o.typed("kubectl volumeledger restore shop/data shop/cache", "y").want(0, "shop/data", "shop/cache")
	o.Driver.WantIntact(handles["data"], handles["cache"], handles["scratch"])
	o.typed("kubectl volumeledger resume", "y").want(0, "shop/scratch", "delete 1 volume").without("shop/data", "shop/cache")
	o.Delete(provisioned)
	o.Driver.WaitVolumes(2)

	for _, name := range []string{"data", "cache"} {
		claim, pv := o.Claim(name, o.class).Bind()
		o.wantHandle(pv, handles[name])
		o.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimDelete)
		o.Delete(claim)
	}
	o.WaitEmpty()
	return handles["data"]
}

const shopManifests = `
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: db.invalid/db}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: standard, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

func (o *operator) undoADeletedNamespace() {
	o.save("shop.yaml", shopManifests)
	replicas := func() (pvs []*corev1.PersistentVolume) {
		o.typed("kubectl apply -f shop.yaml", "").want(0)
		for i := range 3 {
			pvs = append(pvs, o.WaitBound(o.Claim(fmt.Sprint("data-db-", i), o.class).Object()))
		}
		return pvs
	}
	before := replicas()
	for _, pv := range before {
		o.Driver.Fill(pv.Spec.CSI.VolumeHandle)
	}
	o.typed("kubectl annotate storageclass standard volumeledger.io/deletion-delay=24h", "").want(0)

	o.WaitGone(o.DeleteNamespace())
	for _, pv := range before {
		o.releasedAgo(pv, 10*time.Minute)
	}
	o.sidecar = o.sidecar.Restart()
	// A claim that any of them would fit gets a volume of its own, before the restore and after.
	otherTeamsClaim := func(name string) {
		claim, pv := o.Claim(name, o.class).With(func(c *corev1.PersistentVolumeClaim) { c.Namespace = "billing" }).Bind()
		if pv.Name != harness.VolumeName(claim) {
			o.t.Fatalf("claim billing/%s has taken %s", name, pv.Name)
		}
	}
	otherTeamsClaim("data-db-0")
	o.typed("kubectl volumeledger restore -n shop", "y").want(0, "3 done")
	otherTeamsClaim("data-db-1")

	for i, pv := range replicas() {
		o.wantHandle(pv, before[i].Spec.CSI.VolumeHandle)
	}
	o.wantVolumes(5)
}

// cleanUpReleasedVolumes returns the handle of one that it deletes.
func (o *operator) cleanUpReleasedVolumes() (deleted string) {
	const day = 24 * time.Hour
	var kept []string
	var pvs []*corev1.PersistentVolume
	ages := map[string]time.Duration{}
	for i := range 200 {
		claim, age := corev1.ObjectReference{Namespace: "shop", Name: fmt.Sprint("old-", i), UID: uuid.NewUUID()}, 91*day
		switch {
		case i < 2:
			claim.Name = []string{"orders", "invoices"}[i]
		case i < 20:
			claim.Namespace = "billing"
		case i < 50:
			age = 89 * day
		}
		pv := o.olderPV(fmt.Sprint("old-", i), claim)
		pvs, ages[pv.Name], deleted = append(pvs, pv), age, pv.Spec.CSI.VolumeHandle
		if i < 50 {
			o.Driver.Fill(deleted)
			kept = append(kept, deleted)
		}
	}
	for _, pv := range pvs {
		o.releasedAgo(pv, ages[pv.Name])
	}
	o.Eventually("all are adopted", func() error { return harness.Expect(len(o.Intents()) == 205, "some are not") })
	o.typed("kubectl volumeledger status", "").want(0, "Unused and still billed: 200 volumes, 200Gi", "91d", "No errors")

	o.typed("kubectl volumeledger hold --reason Released -n billing", "y").want(0, "18 done")
	o.typed("kubectl volumeledger hold shop/orders shop/invoices", "y").want(0, "2 done")
	o.typed("kubectl volumeledger delete --reason Released --older-than 90d", "delete").want(0, "150 done, 20 skipped")
	o.wantVolumes(55)
	o.Driver.WantIntact(kept...)
	o.Eventually("the PVs have gone with their volumes, and left no intent", func() error {
		return harness.Expect(len(o.PVs()) == 55 && len(o.Intents()) == 55, "there are %d PVs and %d intents", len(o.PVs()), len(o.Intents()))
	})
	return deleted
}

func (o *operator) askWhatBecameOf(pruned, deleted string) {
	today := time.Now().UTC().Format("2006-01-")
	o.typed("kubectl volumeledger history shop/data", "").want(0, today, pruned, "Released", "the reclaim policy was Delete").without(deleted)
	o.typed("kubectl volumeledger history "+deleted, "").want(0, today, "shop/old-199", "Ordered", onCall).without(pruned)
}

func (o *operator) tearDown() {
	const check, deleteAll = "kubectl volumeledger status --exit-code", "kubectl volumeledger delete --reason Released,DeletionDelayed,Retained"
	o.typed("kubectl volumeledger release --reason Released", "y").want(0, "20 done")
	retained := o.PVs()[slices.IndexFunc(o.PVs(), func(pv corev1.PersistentVolume) bool { return pv.Name == o.Name("old-0") })]
	o.DeleteAndWait(&retained)

	o.typed(check, "").want(3, "would leave behind 55 volumes", "First delete the claims (5)", deleteAll)
	o.typed("kubectl delete namespace shop billing", "").want(0)
	o.typed(check, "").want(2, "2 pending, orphaned or Released volumes", "Waiting for their deletion delay")
	o.typed(deleteAll, "delete").want(0, "55 done")
	o.wantVolumes(0)
	o.WaitEmpty()
	o.typed(check, "").want(0)
}
