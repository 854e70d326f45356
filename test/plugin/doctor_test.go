package plugin_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

const sidecarAccount = "--service-account=" + harness.SystemNamespace + "/" + harness.SidecarAccount

// editLease changes the driver's Lease, as another provisioner would.
func (o *operator) editLease(edit func(*coordinationv1.Lease)) {
	o.t.Helper()
	lease := o.Lease()
	o.Update(lease, func() { edit(lease) })
}

func upstreamLeads(lease *coordinationv1.Lease) {
	spec := &lease.Spec
	spec.HolderIdentity, spec.RenewTime, spec.LeaseDurationSeconds = new("upstream-0"), new(metav1.NowMicro()), new(int32(3600))
}

func TestDoctorFollowsTheLease(t *testing.T) {
	o := start(t)
	o.inUse("data")
	doctor := []string{"doctor", "--driver", o.DriverName, sidecarAccount}
	o.run(doctor...).want(0, "our sidecar", "installed").without("Warning", "Failed")

	o.sidecar.Kill()
	o.editLease(func(lease *coordinationv1.Lease) { lease.Spec.LeaseDurationSeconds = new(int32(1)) })
	o.Eventually("doctor sees that the Lease has run out", func() error {
		return harness.Expect(o.run(doctor...).status != 0, "it finds no fault")
	})
	o.run(doctor...).want(1, "no sidecar has renewed")

	o.editLease(upstreamLeads)
	o.run(doctor...).want(1, "another provisioner, upstream-0", "not covered")
}

func TestDoctorFindsMissingPermissionsUncoveredDriversAndSharedData(t *testing.T) {
	o := withoutSidecar(t)
	o.Class("nfs").Parameter("subDir", "everyone").Create()
	o.Class("reckless").Parameter("subDir", "everyone").Annotate(ledgerv1.OrphanPolicyAnnotation, "Delete").Create()
	o.Class("typo").Annotate(ledgerv1.OrphanPolicyAnnotation, "delete").Create()
	o.Class("plain").Create()
	o.CreateStaticPV("old", "vol-1", harness.ProvisionedBy(o.DriverName))

	o.ofDriver("doctor").
		want(0, harness.SidecarAccount, "not covered", "held as SharedData", "allows that, although", "counts as Hold", "unless the sidecar has --orphan-policy=Hold")
	o.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: "nobody"}})
	o.ofDriver("doctor", "--service-account", "nobody").
		want(1, "create/update/delete volumeprovisioningintents.volumeledger.io", "sidecars.serviceAccounts", "patch/delete persistentvolumes", "leases")
}

// verdicts are doctor's messages on classes, by short name.
func (o *operator) verdicts() map[string]string {
	o.t.Helper()
	type findings struct {
		Items []struct{ Check, Subject, Message string }
	}
	verdicts := map[string]string{}
	for _, item := range decode[findings](o.ofDriver("doctor", "-o", "json").want(0)).Items {
		if item.Check == "Class" {
			verdicts[strings.TrimPrefix(item.Subject, o.Name(""))] = item.Message
		}
	}
	return verdicts
}

func (o *operator) wantVerdicts(want map[string]string) {
	o.t.Helper()
	got := o.verdicts()
	for class, pattern := range want {
		if !regexp.MustCompile(pattern).MatchString(got[class]) {
			o.t.Errorf("class %s: %q does not match %q", class, got[class], pattern)
		}
	}
}

func TestDoctorSaysForEachClassWhetherOrphansAreDeleted(t *testing.T) {
	o := start(t)
	o.Class("kept").Retain().Create()
	o.Class("careful").Annotate(ledgerv1.OrphanPolicyAnnotation, "Hold").Create()
	folder := o.Class("folder").Parameter("path", "/team").Create()
	claim, _ := o.sidecar.KillDuringCreate(o.Claim("first", folder))
	o.DeleteAndWait(claim)
	o.sidecar = o.sidecar.Restart()
	shared := o.WaitReason(claim, ledgerv1.ReasonSharedData)
	annotate := "kubectl annotate storageclass " + folder.Name + " volumeledger.io/orphan-policy=Delete"
	o.wantVerdicts(map[string]string{
		"standard": "^orphans are deleted, because each volume has data of its own$",
		"kept":     "^orphans are held as RetainPolicy",
		"careful":  "^orphans are held as PolicyHold, because its annotation",
		"folder":   `^orphans are held as SharedData.*"path".*` + annotate,
	})
	o.run("explain", shared.Name).want(0, `"path"`, annotate, "Unknown: ")

	_, command, _ := strings.Cut(o.verdicts()["folder"], "run: kubectl ")
	o.Kubectl(strings.Fields(command)...)
	o.wantVerdicts(map[string]string{"folder": "^orphans are deleted, because its annotation"})

	o.run("delete", shared.Name, "--yes").want(0, "CAN HOLD DATA", "deleted volume")

	o.sidecar.Kill()
	o.sidecar = o.StartSidecar(holdPolicy)
	o.inUse("second")
	o.wantVerdicts(map[string]string{"standard": "^orphans are held as PolicyHold.*--orphan-policy=Hold$"})
}

func TestDoctorSaysWhenAFlagMattersAndThereIsNoLeaseToReadItFrom(t *testing.T) {
	o := withoutSidecar(t)
	o.DriverName = "nfs.csi.k8s.io"
	o.Class("by-name").Parameter("subDir", "${pv.metadata.name}").Create()
	o.Class("fixed").Parameter("subDir", "team").Create()

	o.wantVerdicts(map[string]string{"by-name": "held.*unless the sidecar has --extra-create-metadata", "fixed": `held.*"subDir"[^,]*;`})
}

func TestAClusterWithoutTheCRD(t *testing.T) {
	t.Parallel()
	o := &operator{World: harness.StartCluster(t, harness.Options{NoChart: true}).NewWorld(t), t: t}
	restored := o.Claim("restored", o.Class("standard").Create()).Annotate(ledgerv1.SourceAnnotation, "pvc-1").
		With(func(claim *corev1.PersistentVolumeClaim) { claim.Finalizers = []string{ledgerv1.SourceFinalizer} }).Create()
	o.Delete(restored)

	o.run("status", "--exit-code").want(1, "install the volume-ledger chart")
	o.run("doctor").want(1, "is not installed", "no service account is bound")
	o.run("eject", "--yes").want(0, "no VolumeProvisioningIntent CRD", "DELETION")
	o.WaitGone(restored)
	o.run("eject").want(0, "no claim carries")
}

func TestTheDocumentedPermissionsSuffice(t *testing.T) {
	o := start(t, holdPolicy)
	first, second := o.orphan("first", ledgerv1.ReasonPolicyHold), o.orphan("second", ledgerv1.ReasonPolicyHold)
	third, fourth := o.retained("third"), o.retained("fourth")
	may := func(group, resource string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
	}
	intents := func(verbs ...string) rbacv1.PolicyRule { return may(ledgerv1.GroupName, ledgerv1.Plural, verbs...) }
	with := func(user string, more ...rbacv1.PolicyRule) string {
		return o.as(user, append([]rbacv1.PolicyRule{may("", "persistentvolumes", "list"), may("", "persistentvolumeclaims", "list"), intents("list")}, more...)...)
	}

	viewer := with("viewer")
	o.run("status", viewer).want(0)
	o.run("explain", first.Name, viewer).want(0)
	o.run("delete", first.Name, "--dry-run", viewer).want(0)
	o.run("delete", first.Name, "--yes", viewer).want(1, "forbidden")
	o.ofDriver("doctor", with("doctor",
		may("storage.k8s.io", "storageclasses", "list"), may("coordination.k8s.io", "leases", "list"),
		may(rbacv1.GroupName, "clusterrolebindings", "list"), may("authorization.k8s.io", "subjectaccessreviews", "create"),
		may("", "serviceaccounts", "get"), may(ledgerv1.GroupName, ledgerv1.PausePlural, "list"), may("", "nodes", "list"),
	)).want(0).without("not checked")

	holder := with("holder", intents("get", "patch"))
	o.run("delete", fourth.Name, "--yes", holder).want(1, "the order is given", "volumedeletions")
	o.run("hold", third.Name, "--yes", holder).want(0)
	o.run("release", third.Name, "--yes", holder).want(0)
	o.waitReconciled(third)
	o.run("delete", first.Name, "--yes", with("deleter", intents("get", "patch"), may(ledgerv1.GroupName, ledgerv1.DeletionPlural, "get"))).want(0)
	o.run("forget", second.Name, "--yes", with("forgetter", intents("get", "delete"))).want(0)
	o.run("restore", third.Name, "--claim", "back", "--yes", with("restorer",
		intents("get", "patch"), may("", "persistentvolumes", "get"), may("", "persistentvolumeclaims", "get", "create"),
	)).want(0)
	o.wantVolumes(2)
}

func TestDoctorSaysThatAnAccountDoesNotExist(t *testing.T) {
	o := withoutSidecar(t)
	o.Class("standard").Create()
	o.ofDriver("doctor", "--service-account=mistyped").
		want(1, o.Namespace+"/mistyped", "no such service account", "--service-account").without("it may not", "grant")
}

func TestDoctorFailsWhenItCannotCheckTheSidecarsPermissions(t *testing.T) {
	o := withoutSidecar(t)
	o.Class("standard").Create()
	needed := []string{"clusterrolebindings", "serviceaccounts", "subjectaccessreviews"}
	for i, lacked := range needed {
		user := o.as("no-"+lacked, rbacv1.PolicyRule{
			APIGroups: []string{"*"}, Verbs: []string{"get", "list", "create"},
			Resources: slices.Concat([]string{
				"persistentvolumes", "persistentvolumeclaims", "volumeprovisioningintents", "volumedeletions", "deletionpauses", "storageclasses", "leases", "nodes",
			}, needed[:i], needed[i+1:]),
		})
		o.ofDriver("doctor", user).want(1, "not checked", lacked, "volume-ledger-operator", "1 check failed")
	}
}
