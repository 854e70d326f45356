package plugin_test

import (
	"fmt"
	"os"
	"path/filepath"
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

// onCall is the user who runs the plugin in the jobs, with no rights but the chart's.
const onCall = "ana"

// The jobs run the commands that the docs show, to the letter. Those reach every driver, so
// the jobs have a cluster to themselves, and each starts from what the last one left.
func TestTheJobsOfTheDocs(t *testing.T) {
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
	cleared := o.clearUpReleasedVolumes()
	o.askWhatBecameOf(pruned, cleared)
	o.tearDown()
}

// commandsUnder returns the first commands under a heading of a page.
func (o *operator) commandsUnder(page, heading string) []string {
	o.t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "docs", page))
	_, section, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	_, section, _ = strings.Cut(section, "```sh\n")
	block, _, found := strings.Cut(section, "\n```")
	commands := strings.Split(block, "\n")
	if err != nil || !found || len(commands) > 3 {
		o.t.Fatalf("%s should have at most three commands under %q, and has %q: %v", page, heading, commands, err)
	}
	return commands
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
	if err != nil {
		o.t.Fatal(err)
	}
	cmd.Dir = o.Dir
	return o.capture(cmd)
}

// stopAPrune returns the handle of the volume that it lets go.
func (o *operator) stopAPrune() string {
	commands := o.commandsUnder("undo.md", "Stop all deletions")
	claims, handles := map[string]*corev1.PersistentVolumeClaim{}, map[string]string{}
	for _, name := range []string{"data", "cache", "scratch"} {
		claim, pv := o.Claim(name, o.class).BindAndFill()
		claims[name], handles[name] = claim, pv.Spec.CSI.VolumeHandle
	}
	o.typed(commands[0], "").want(0, "paused for all drivers").without("WARNING")
	for _, claim := range claims {
		o.Delete(claim)
		o.WaitReason(claim, ledgerv1.ReasonDeletionPaused)
	}
	o.sidecar = o.sidecar.Restart()
	provisioned, _ := o.Claim("meanwhile", o.class).Bind()

	o.typed(commands[1], "y").want(0, "shop/data", "shop/cache")
	o.Driver.WantIntact(handles["data"], handles["cache"], handles["scratch"])
	o.typed(commands[2], "y").want(0, "shop/scratch", "delete 1 volume").without("shop/data", "shop/cache")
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
	commands := o.commandsUnder("undo.md", "Undo a deletion")
	if err := os.WriteFile(filepath.Join(o.Dir, "shop.yaml"), []byte(shopManifests), 0o600); err != nil {
		o.t.Fatal(err)
	}
	replicas := func() (pvs []*corev1.PersistentVolume) {
		o.typed(commands[1], "").want(0)
		for i := range 3 {
			pvs = append(pvs, o.WaitBound(o.Claim(fmt.Sprint("data-db-", i), o.class).Object()))
		}
		return pvs
	}
	before := replicas()
	for _, pv := range before {
		o.Driver.Fill(pv.Spec.CSI.VolumeHandle)
	}
	o.typed(o.commandsUnder("undo.md", "Keep deleted claims' volumes for a while")[0], "").want(0)

	o.WaitGone(o.DeleteNamespace())
	for _, pv := range before {
		o.releasedAgo(pv, 10*time.Minute)
	}
	o.sidecar = o.sidecar.Restart()
	// A claim that any of them would fit gets a volume of its own, before the restore and after.
	stranger := func(name string) {
		claim, pv := o.Claim(name, o.class).With(func(c *corev1.PersistentVolumeClaim) { c.Namespace = "billing" }).Bind()
		if pv.Name != harness.VolumeName(claim) {
			o.t.Fatalf("claim billing/%s has taken %s", name, pv.Name)
		}
	}
	stranger("data-db-0")
	o.typed(commands[0], "y").want(0, "3 done")
	stranger("data-db-1")

	for i, pv := range replicas() {
		o.wantHandle(pv, before[i].Spec.CSI.VolumeHandle)
	}
	o.wantVolumes(5)
}

// clearUpReleasedVolumes returns the handle of one that it deletes.
func (o *operator) clearUpReleasedVolumes() (cleared string) {
	const day = 24 * time.Hour
	commands := o.commandsUnder("cleanup.md", "Delete old Released volumes")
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
		pvs, ages[pv.Name], cleared = append(pvs, pv), age, pv.Spec.CSI.VolumeHandle
		if i < 50 {
			o.Driver.Fill(cleared)
			kept = append(kept, cleared)
		}
	}
	for _, pv := range pvs {
		o.releasedAgo(pv, ages[pv.Name])
	}
	o.Eventually("all are adopted", func() error { return harness.Expect(len(o.Intents()) == 205, "some are not") })
	o.typed("kubectl volumeledger status", "").want(0, "Unused and still billed: 200 volumes, 200Gi", "91d", "No errors")

	o.typed(commands[0], "y").want(0, "18 done")
	o.typed(commands[1], "y").want(0, "2 done")
	o.typed(commands[2], "delete").want(0, "150 done, 20 skipped")
	o.wantVolumes(55)
	o.Driver.WantIntact(kept...)
	o.Eventually("the PVs have gone with their volumes, and left no intent", func() error {
		return harness.Expect(len(o.PVs()) == 55 && len(o.Intents()) == 55, "there are %d PVs and %d intents", len(o.PVs()), len(o.Intents()))
	})
	return cleared
}

func (o *operator) askWhatBecameOf(pruned, cleared string) {
	commands := o.commandsUnder("undo.md", "Find out what became of a volume")
	today := time.Now().UTC().Format("2006-01-")
	o.typed(commands[0], "").want(0, today, pruned, "Released", "the reclaim policy was Delete").without(cleared)
	o.typed(strings.Replace(commands[1], "vol-0a1b2c3d", cleared, 1), "").want(0, today, "shop/old-199", "Ordered", onCall).without(pruned)
}

func (o *operator) tearDown() {
	commands := o.commandsUnder("cleanup.md", "Before you tear a cluster down")
	o.typed("kubectl volumeledger release --reason Released", "y").want(0, "20 done")
	retained := o.PVs()[slices.IndexFunc(o.PVs(), func(pv corev1.PersistentVolume) bool { return pv.Name == o.Name("old-0") })]
	o.DeleteAndWait(&retained)

	o.typed(commands[0], "").want(3, "would leave behind 55 volumes", "First delete the claims (5)", commands[2])
	o.typed(commands[1], "").want(0)
	o.typed(commands[0], "").want(2, "2 unsettled volumes", "Waiting for their deletion delay")
	o.typed(commands[2], "delete").want(0, "55 done")
	o.wantVolumes(0)
	o.WaitEmpty()
	o.typed(commands[0], "").want(0)
}

// olderPV is a volume that another provisioner made under Retain, for a claim that is gone.
func (o *operator) olderPV(short string, claim corev1.ObjectReference) *corev1.PersistentVolume {
	o.t.Helper()
	volume, err := o.Driver.PlantVolume(sampledriver.Volume{})
	if err != nil {
		o.t.Fatal(err)
	}
	return o.CreateStaticPV(short, volume.ID, func(pv *corev1.PersistentVolume) {
		pv.Annotations = map[string]string{"pv.kubernetes.io/provisioned-by": o.DriverName}
		pv.Spec.ClaimRef, pv.Spec.StorageClassName = &claim, o.class.Name
	})
}

// releasedAgo waits until a PV is Released, and then makes that longer ago.
func (o *operator) releasedAgo(pv *corev1.PersistentVolume, age time.Duration) {
	o.t.Helper()
	o.WaitFor(pv, "is Released", func() bool { return pv.Status.Phase == corev1.VolumeReleased })
	o.UpdateStatus(pv, func() { pv.Status.LastPhaseTransitionTime = new(metav1.NewTime(time.Now().Add(-age))) })
}

// wantHandle checks that a PV has a volume, and that the volume has the data that Fill gave it.
func (o *operator) wantHandle(pv *corev1.PersistentVolume, handle string) {
	o.t.Helper()
	if got := pv.Spec.CSI.VolumeHandle; got != handle {
		o.t.Fatalf("claim %s has volume %s, want %s", pv.Spec.ClaimRef.Name, got, handle)
	}
	o.Driver.WantIntact(handle)
}
