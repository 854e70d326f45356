package docs_test

import (
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/clientcmd"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	day = 24 * time.Hour
	// exampleID is the volume ID that the pages use.
	exampleID = "vol-0a1b2c3d"
)

func findWaste(r *reader) {
	r.start()
	kept := []string{
		r.releasedVolume("billing", "ledger", 91*day), r.releasedVolume(r.Namespace, "orders", 91*day),
		r.releasedVolume(r.Namespace, "invoices", 91*day), r.releasedVolume(r.Namespace, "recent", 89*day),
	}
	r.releasedVolume(r.Namespace, "forgotten", 91*day)
	r.Eventually("all PVs have intents", func() error { return harness.Expect(len(r.Intents()) == 5, "some have none") })
	r.run("kubectl volumeledger report").prints("Released", "forgotten")

	r.reportOnAListing()

	r.answer("kubectl volumeledger hold --reason", "y")
	r.answer("kubectl volumeledger hold shop", "y")
	r.answer("kubectl volumeledger delete", "delete")
	r.wantVolumes(len(kept))
	r.Driver.WantIntact(kept...)
}

// reportOnAListing takes the sample's listing for the account's, and gives one of its two leaked disks a PV.
func (r *reader) reportOnAListing() {
	const driver, leaked, withPV = "ebs.csi.aws.com", "vol-00fd630f1f29d0da9", "vol-0f28c105d1fb17c23"
	r.rename(driver, driver)
	r.check("cp docs/sample/disks.json .")
	r.CreateStaticPV("ebs", withPV, func(pv *corev1.PersistentVolume) { pv.Spec.CSI.Driver = driver })

	config, err := clientcmd.LoadFromFile(r.Cluster.Kubeconfig())
	must(r.t, err)
	config.Contexts["prod"], config.Contexts["staging"] = config.Contexts[config.CurrentContext], config.Contexts[config.CurrentContext]
	must(r.t, clientcmd.WriteToFile(*config, r.dir+"/kubeconfig"))
	r.env = append(r.env, "KUBECONFIG="+r.dir+"/kubeconfig")

	const report = "kubectl volumeledger report --disks disks.json "
	r.run(report+"--contexts prod,staging").prints("prod", "staging", leaked, withPV)
	r.run(report + "--contexts prod,staging -o html")
	r.check("grep -c " + leaked + " waste.html")
	r.run("kubectl get pv")
	r.run(report+"--pvs").prints("prod.json", leaked)
	r.run(report + "--contexts prod,staging --verdict").prints(leaked).omits(withPV)
	r.runFailing("kubectl volumeledger report --verdict", 2).prints(leaked)

	r.save("prices.yaml")
	r.run("kubectl volumeledger report --disks docs/sample").prints("about 86.40 USD a month for the 3 with a price", "from our contract of January 2026")
}

const shopManifests = `
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: shop}
spec: {storageClassName: standard, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

func undo(r *reader) {
	_, class := r.start()
	claim, pv := r.Claim("data", class).BindAndFill()
	volume := pv.Spec.CSI.VolumeHandle
	r.run("kubectl annotate")
	// The namespace controller needs twice as long if it has to wait for the claim.
	r.DeleteAndWait(claim)
	r.WaitGone(r.DeleteNamespace())
	r.WaitReason(claim, ledgerv1.ReasonDeletionDelayed)

	r.write(r.translate("shop.yaml"), r.translate(shopManifests))
	r.answer("kubectl volumeledger restore", "y").asShown()
	r.run("kubectl apply")
	claim = r.Claim("data", class).Object()
	r.wantVolumeOf(claim, volume)

	// With its policy set back, the volume waits for the delay again, and an order ends that.
	r.rename("PV_NAME", pv.Name)
	r.run("kubectl patch")
	r.Delete(claim)
	r.Eventually("the volume waits for its delay", func() error {
		intents := r.Intents()
		return harness.Expect(intents[0].Status.Reason == ledgerv1.ReasonDeletionDelayed, "its reason is %q", intents[0].Status.Reason)
	})
	r.check("kubectl volumeledger delete shop/data --yes")
	r.wantVolumes(0)

	r.rename(exampleID, volume)
	r.rename("ana", r.check("kubectl auth whoami -o jsonpath={.status.userInfo.username}").output)
	r.run("kubectl volumeledger history shop/data").prints(volume)
	r.run("kubectl volumeledger history " + exampleID).asShown()
}

func pause(r *reader) {
	_, class := r.start()
	claims, volumes := map[string]*corev1.PersistentVolumeClaim{}, map[string]string{}
	for _, name := range []string{"data", "cache", "scratch"} {
		claim, pv := r.Claim(name, class).BindAndFill()
		claims[name], volumes[name] = claim, pv.Spec.CSI.VolumeHandle
	}
	r.run("kubectl volumeledger pause").asShown()
	for _, claim := range claims {
		r.Delete(claim)
		r.WaitReason(claim, ledgerv1.ReasonDeletionPaused)
	}
	r.answer("kubectl volumeledger restore", "y")
	r.Driver.WantIntact(volumes["scratch"])
	r.answer("kubectl volumeledger resume", "y").asShown()

	r.Driver.WaitVolumes(2)
	for _, name := range []string{"data", "cache"} {
		r.wantVolumeOf(r.Claim(name, class).Create(), volumes[name])
	}
}

func dealWithOrphans(r *reader) {
	const quickToGiveUp = "--orphan-resolve-timeout=2s"
	sidecar, holding := r.start(quickToGiveUp)
	deleting := r.Class("fast").Create()
	r.run("kubectl annotate")
	inUse, pv := r.Claim("in-use", deleting).Bind()

	// The sidecar is killed while the driver makes these volumes, and their claims are deleted before it returns.
	classes := map[string]*storagev1.StorageClass{"data": holding, "cache": holding, "logs": holding, "uploads": deleting, "reports": deleting}
	claims, volumes := map[string]*corev1.PersistentVolumeClaim{}, map[string]string{}
	replies := r.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect})
	for name, class := range classes {
		claims[name] = r.Claim(name, class).Create()
		volumes[name] = r.Driver.WaitVolumeOf(claims[name])
		r.Driver.Fill(volumes[name])
	}
	sidecar.Kill()
	replies.Release()
	for _, claim := range claims {
		r.DeleteAndWait(claim)
	}
	fail := func(name string) harness.Rule {
		return r.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Name: harness.VolumeName(claims[name]), Code: codes.Internal})
	}
	uploadsFail := fail("uploads")
	fail("reports")
	sidecar = sidecar.Restart()
	for name, claim := range claims {
		r.WaitIntentWhere(claim, "is held", func(in *harness.Intent) bool {
			return in.Status.Reason.Held() && (in.Spec.VolumeHandle != "" || classes[name] == deleting)
		})
	}

	r.run("kubectl volumeledger status").prints("PolicyHold", "Unresolved")
	r.run("kubectl volumeledger explain").asShown()
	r.answer("kubectl volumeledger delete shop/data", "y")
	r.answer("kubectl volumeledger restore", "y")
	r.wantVolumeOf(r.Claim("cache", holding).Object(), volumes["cache"])
	r.answer("kubectl volumeledger forget", "y")
	r.WaitNoIntent(claims["logs"])
	uploadsFail.Release()
	r.answer("kubectl volumeledger retry", "y")
	r.rename(exampleID, volumes["reports"])
	r.answer("kubectl volumeledger delete shop/reports", "delete")
	r.Driver.WaitVolumes(3)
	r.Driver.WantIntact(volumes["cache"], volumes["logs"])

	// The audit finds the volume that was forgotten, and misses one that is removed on the backend.
	r.WaitIntent(inUse, ledgerv1.PhaseBound)
	must(r.t, r.Driver.RemoveVolume(pv.Spec.CSI.VolumeHandle))
	sidecar.Kill()
	r.StartSidecar("--audit-interval=1s")
	r.WaitEvent(pv, "VolumeMissing")
	r.Eventually("the audit has found the forgotten volume", func() error {
		untracked := func(in harness.Intent) bool { return in.Status.Reason == ledgerv1.ReasonUntracked }
		return harness.Expect(slices.ContainsFunc(r.Intents(), untracked), "no intent is Untracked")
	})
	r.run("kubectl get volumeintents").prints(volumes["logs"]).omits(volumes["cache"])
	r.run("kubectl get events").prints(pv.Name)
}

// releasedVolume makes a volume with data whose claim was deleted some time ago under the policy Retain, and returns its ID.
func (r *reader) releasedVolume(namespace, claim string, age time.Duration) string {
	r.t.Helper()
	volume, err := r.Driver.InsertVolume(sampledriver.Volume{})
	must(r.t, err)
	r.Driver.Fill(volume.ID)
	pv := r.CreateStaticPV(claim, volume.ID, func(pv *corev1.PersistentVolume) {
		pv.Annotations = map[string]string{"pv.kubernetes.io/provisioned-by": r.DriverName}
		pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: namespace, Name: claim, UID: uuid.NewUUID()}
		pv.Spec.StorageClassName = r.Name("standard")
	})
	r.WaitFor(pv, "is Released", func() bool { return pv.Status.Phase == corev1.VolumeReleased })
	r.UpdateStatus(pv, func() { pv.Status.LastPhaseTransitionTime = new(metav1.NewTime(time.Now().Add(-age))) })
	return volume.ID
}

// wantVolumeOf waits until the claim is Bound, and checks that it has the volume, with its data.
func (r *reader) wantVolumeOf(claim *corev1.PersistentVolumeClaim, volume string) {
	r.t.Helper()
	if got := r.WaitBound(claim).Spec.CSI.VolumeHandle; got != volume {
		r.t.Fatalf("claim %s has volume %s, want %s", claim.Name, got, volume)
	}
	r.Driver.WantIntact(volume)
}

// wantVolumes does not wait, because a command that says that it is done must be.
func (r *reader) wantVolumes(count int) {
	r.t.Helper()
	if got := len(r.Driver.Volumes()); got != count {
		r.t.Fatalf("the backend has %d volumes, want %d", got, count)
	}
}
