package restore_test

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// oldInstall is a driver that the previous release serves, and what an upgrade must make of its volumes.
type oldInstall struct {
	*harness.World
	t       *testing.T
	binary  string
	sidecar *harness.Sidecar
	class   *storagev1.StorageClass

	// kept are the volumes that must keep their data.
	kept []string
	// held has the reason that each orphan must show.
	held map[*harness.Intent]ledgerv1.Reason
	// waiting has the volume, if there is one yet, that each claim must be bound to.
	waiting map[*corev1.PersistentVolumeClaim]string
	// due are the intents whose volumes must be deleted.
	due []*harness.Intent
}

func newOldInstall(t *testing.T, cluster *harness.Cluster, binary string) *oldInstall {
	l := &oldInstall{
		World: cluster.NewWorld(t), t: t, binary: binary,
		held: map[*harness.Intent]ledgerv1.Reason{}, waiting: map[*corev1.PersistentVolumeClaim]string{},
	}
	l.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{List: true}})
	l.class = l.Class("standard").Parameter("type", "ssd").MountOptions("noatime").Create()
	return l
}

func (l *oldInstall) start(flags ...string) {
	l.t.Helper()
	l.sidecar = l.StartSidecarWith(harness.SidecarOptions{Binary: l.binary, Flags: append([]string{quickClient, "--orphan-grace-period=1h"}, flags...)})
}

func (l *oldInstall) keep(intent *harness.Intent) {
	l.t.Helper()
	l.keepVolume(intent.Spec.VolumeHandle)
}

func (l *oldInstall) keepVolume(volume string) {
	l.t.Helper()
	l.Driver.Fill(volume)
	l.kept = append(l.kept, volume)
}

// use binds a claim, and returns its intent.
func (l *oldInstall) use(name string) *harness.Intent {
	l.t.Helper()
	claim, _ := l.Claim(name, l.class).Bind()
	return l.WaitIntent(claim, ledgerv1.PhaseBound)
}

// objectsOf are the claim and the PV of a bound intent.
func (l *oldInstall) objectsOf(intent *harness.Intent) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	l.t.Helper()
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: intent.Spec.Claim.Name}}
	return claim, l.WaitBound(claim)
}

func (l *oldInstall) retained(name string) *harness.Intent {
	l.t.Helper()
	return l.DeleteRetained(l.objectsOf(l.use(name)))
}

// orphan loses a stuck claim, lets the driver recover, and waits for the reason and the handle.
func (l *oldInstall) orphan(name string, class *storagev1.StorageClass, reason ledgerv1.Reason) *harness.Intent {
	l.t.Helper()
	claim, volume, outage := l.Claim(name, class).CreateStuck()
	l.DeleteAndWait(claim)
	l.WaitIntent(claim, ledgerv1.PhaseOrphaned)
	outage.Release()
	l.keepVolume(volume)
	return l.WaitIntentWhere(claim, "is "+string(reason), func(intent *harness.Intent) bool {
		return intent.Status.Reason == reason && (intent.Spec.VolumeHandle != "" || reason == ledgerv1.ReasonSharedData)
	})
}

// unanswered loses a stuck claim whose driver never recovers.
func (l *oldInstall) unanswered(name string) *harness.Intent {
	l.t.Helper()
	claim, volume, _ := l.Claim(name, l.class).CreateStuck()
	l.DeleteAndWait(claim)
	l.keepVolume(volume)
	return l.WaitReason(claim, ledgerv1.ReasonResolving)
}

func (l *oldInstall) waitReason(intent *harness.Intent, reason ledgerv1.Reason) {
	l.t.Helper()
	l.WaitFor(intent, "has the reason "+string(reason), func() bool { return intent.Status.Reason == reason })
}

// hold waits for a reason that the upgrade must leave as it is.
func (l *oldInstall) hold(intent *harness.Intent, reason ledgerv1.Reason) {
	l.t.Helper()
	l.waitReason(intent, reason)
	l.held[intent] = reason
}

func (l *oldInstall) ageLoss(intent *harness.Intent, by time.Duration) {
	l.t.Helper()
	l.UpdateStatus(intent, func() { intent.Status.ClaimLostAt.Time = intent.Status.ClaimLostAt.Add(-by) })
}

func (l *oldInstall) leaveHoldByFlag() {
	l.start("--orphan-policy=Hold")
	// That release did not store this hold, and the new sidecar lacks the flag. The orphan is then held because its intent does not say whether its class shares data.
	l.held[l.orphan("flagged", l.class, ledgerv1.ReasonPolicyHold)] = ledgerv1.ReasonSharedData
}

func (l *oldInstall) leaveEveryState() {
	l.leaveUntracked()
	l.leaveHoldsOfAnOutage()
	l.leaveUsedVolumes()
	l.leaveOrphans()
	l.leaveFailedDeletions()

	claim, volume, _ := l.Claim("stuck", l.class).CreateStuck()
	l.keepVolume(volume)
	l.waiting[claim] = volume
	claim = l.Claim("no-secret", l.Class("secret").Secret("provisioner", "login").Create()).Create()
	l.WaitEvent(claim, "ProvisioningFailed")
	l.waiting[claim] = ""
}

// leaveUntracked comes first, since the audit records nothing that an open request may have made.
func (l *oldInstall) leaveUntracked() {
	untracked := l.addUnrecordedVolume()
	l.start("--audit-interval=300ms", "--orphan-grace-period=1s")
	l.held[l.WaitVolumeReason(untracked, ledgerv1.ReasonUntracked)] = ledgerv1.ReasonUntracked
	l.sidecar.Kill()
}

// leaveHoldsOfAnOutage comes early, since the signs of another provisioner would make every open request stale.
func (l *oldInstall) leaveHoldsOfAnOutage() {
	l.start()
	lost, imported := l.use("lost"), l.retained("imported")
	l.keep(lost)
	l.keep(imported)
	stale, volume := l.sidecar.KillDuringCreate(l.Claim("stale", l.class))
	l.keepVolume(volume)

	claim, pv := l.objectsOf(lost)
	l.ForceDelete(claim, pv, stale)
	l.DeleteAndWait(imported)
	restoreIntents(l.World, []harness.Intent{*imported}, func(intent *harness.Intent) { intent.Labels["velero.io/restore-name"] = "nightly" })

	staleIntent := &l.IntentsOf(stale)[0]
	l.Eventually("a time in whole seconds is later than the record", func() error {
		return harness.Expect(time.Since(staleIntent.Spec.RecordedAt.Time) > time.Second, "it is too soon")
	})
	l.CreateStaticPV("theirs", l.addUnrecordedVolume(), func(pv *corev1.PersistentVolume) {
		pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: l.Namespace, Name: "theirs"}
		pv.Annotations = map[string]string{harness.ProvisionedByAnnotation: l.DriverName}
	})

	// The new sidecar must take this one's term for that of a predecessor, and not of another provisioner.
	l.start("--leader-election", "--feature-gates=ReleaseLeaderElectionOnExit=true")
	l.hold(lost, ledgerv1.ReasonPersistentVolumeLost)
	l.hold(imported, ledgerv1.ReasonImported)
	l.hold(staleIntent, ledgerv1.ReasonStale)
}

func (l *oldInstall) addUnrecordedVolume() string {
	l.t.Helper()
	volume := l.Driver.AddVolume(sampledriver.Volume{})
	l.keepVolume(volume.ID)
	return volume.ID
}

func (l *oldInstall) leaveUsedVolumes() {
	l.keep(l.use("bound"))
	l.keep(l.retained("retained"))
	released := l.use("released")
	claim, pv := l.objectsOf(released)
	l.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	l.DeleteAndWait(claim)
	l.WaitFor(released, "knows the policy", func() bool { return released.Spec.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain })
	l.keep(released)
}

func (l *oldInstall) leaveOrphans() {
	for reason, class := range map[ledgerv1.Reason]harness.ClassBuilder{
		ledgerv1.ReasonPolicyHold:   l.Class("hold").Annotate(ledgerv1.OrphanPolicyAnnotation, "Hold"),
		ledgerv1.ReasonRetainPolicy: l.Class("retain").Retain(),
		ledgerv1.ReasonSharedData:   l.Class("shared").Parameter("subDir", "team"),
	} {
		class := class.Create()
		l.hold(l.orphan(class.Name, class, reason), reason)
	}

	typo := l.Class("corrected").Parameter("type", "sdd").Create()
	outage := l.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Code: codes.Internal})
	claim := l.Claim("superseded", typo).Create()
	l.WaitReason(claim, ledgerv1.ReasonCreateFailed)
	l.DeleteAndWait(typo)
	l.Class("corrected").Parameter("type", "ssd").Create()
	l.hold(l.WaitReason(claim, ledgerv1.ReasonPossibleDuplicate), ledgerv1.ReasonPossibleDuplicate)
	outage.Release()
	l.keep(l.WaitIntent(claim, ledgerv1.PhaseBound))

	// These lack the record that their class gives each volume data of its own.
	byOperator := l.orphan("by-operator", l.class, ledgerv1.ReasonGracePeriod)
	l.Update(byOperator, func() { byOperator.Spec.Hold = true })
	l.waitReason(byOperator, ledgerv1.ReasonPolicyHold)
	unresolved := l.unanswered("unresolved")
	l.ageLoss(unresolved, 7*time.Hour)
	l.waitReason(unresolved, ledgerv1.ReasonUnresolved)
	for _, intent := range []*harness.Intent{byOperator, unresolved, l.unanswered("resolving"), l.orphan("grace", l.class, ledgerv1.ReasonGracePeriod)} {
		l.held[intent] = ledgerv1.ReasonSharedData
	}
}

func (l *oldInstall) leaveFailedDeletions() {
	l.Driver.Fail(sampledriver.Fault{Method: sampledriver.DeleteVolume, Code: codes.Internal})
	marked := l.orphan("marked", l.class, ledgerv1.ReasonGracePeriod)
	l.ageLoss(marked, 2*time.Hour)
	l.waitReason(marked, ledgerv1.ReasonDeleteFailed)
	l.held[marked] = ledgerv1.ReasonSharedData

	ordered := l.retained("marked-by-order")
	l.Order(ordered, ledgerv1.Order{Action: ledgerv1.ActionDelete})
	l.waitReason(ordered, ledgerv1.ReasonDeleteFailed)

	released := l.use("undeletable")
	claim, pv := l.objectsOf(released)
	l.Delete(claim)
	l.WaitEvent(pv, "VolumeFailedDelete")
	l.due = append(l.due, ordered, released)
}

// stopAndLeaveOpenWork stops the old sidecar, and then gives the new one work that the old one never saw.
func (l *oldInstall) stopAndLeaveOpenWork() {
	ordered, released := l.retained("ordered"), l.use("released-between")
	l.sidecar.Stop()
	l.Order(ordered, ledgerv1.Order{Action: ledgerv1.ActionDelete})
	claim, _ := l.objectsOf(released)
	l.DeleteAndWait(claim)
	l.due = append(l.due, ordered, released)
	l.CreateSecret("login", map[string]string{"password": "sesame"})
	l.waiting[l.Claim("new", l.class).Create()] = ""
}
