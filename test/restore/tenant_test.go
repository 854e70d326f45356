package restore_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// tenant has every right in the world's namespace, and none outside it.
type tenant struct {
	client.Client
	t     *testing.T
	w     *harness.World
	class *storagev1.StorageClass
}

func newTenant(t *testing.T, w *harness.World) tenant {
	name := metav1.ObjectMeta{Namespace: w.Namespace, Name: "tenant"}
	everything := []string{"*"}
	w.Create(&rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{{APIGroups: everything, Resources: everything, Verbs: everything}}})
	w.Create(&rbacv1.RoleBinding{ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name.Name}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: w.Name("tenant")}}})
	config := w.Cluster.Config()
	config.Impersonate.UserName = w.Name("tenant")
	api, err := client.New(config, client.Options{Scheme: w.Cluster.Client.Scheme(), Mapper: w.Cluster.Client.RESTMapper()})
	harness.Must(t, err)
	w.Eventually("the tenant has their rights", func() error {
		return api.List(t.Context(), &corev1.PersistentVolumeClaimList{}, client.InNamespace(w.Namespace))
	})
	return tenant{api, t, w, w.Class("standard").Create()}
}

func (u tenant) claim(name string, edits ...func(*corev1.PersistentVolumeClaim)) *corev1.PersistentVolumeClaim {
	u.t.Helper()
	claim := u.w.Claim(name, u.class).Object()
	for _, edit := range edits {
		edit(claim)
	}
	u.w.Must(u.Create(u.t.Context(), claim))
	return claim
}

func merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

func (u tenant) patch(claim *corev1.PersistentVolumeClaim, patch string) {
	u.t.Helper()
	u.w.Must(u.Patch(u.t.Context(), claim, merge(patch)))
}

// remove deletes a claim and waits for no finalizer.
func (u tenant) remove(claim *corev1.PersistentVolumeClaim) {
	u.t.Helper()
	u.w.Must(u.Delete(u.t.Context(), claim))
	u.w.Must(client.IgnoreNotFound(u.Patch(u.t.Context(), claim, merge(`{"metadata":{"finalizers":null}}`))))
	u.w.WaitGone(claim)
}

func TestTenantCannotCauseALeak(t *testing.T) {
	t.Parallel()
	edits := map[string]func(tenant, *corev1.PersistentVolumeClaim){
		"stripped": func(u tenant, claim *corev1.PersistentVolumeClaim) {
			u.patch(claim, `{"metadata":{"finalizers":null,"annotations":null}}`)
		},
		"other-driver": func(u tenant, claim *corev1.PersistentVolumeClaim) {
			u.patch(claim, `{"metadata":{"annotations":{"volume.kubernetes.io/storage-provisioner":"other"}}}`)
		},
		"own-volume": func(u tenant, claim *corev1.PersistentVolumeClaim) {
			u.patch(claim, `{"spec":{"volumeName":"`+harness.VolumeName(claim)+`"}}`)
		},
		"recreated": func(u tenant, claim *corev1.PersistentVolumeClaim) {
			for range 3 {
				u.remove(claim)
				*claim = *u.claim(claim.Name)
				u.w.Driver.WaitVolumeOf(claim)
			}
		},
	}
	for name, crash := range map[string]bool{"while the sidecar watches": false, "and the sidecar misses the end": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, sidecar := harness.Start(t, quickClient)
			u := newTenant(t, w)
			doubt := w.Driver.FailCreates(sampledriver.AfterEffect, codes.DeadlineExceeded)
			var claims []*corev1.PersistentVolumeClaim
			for name, edit := range edits {
				claim := u.claim(name)
				w.Driver.WaitVolumeOf(claim)
				edit(u, claim)
				claims = append(claims, claim)
			}
			if crash {
				sidecar.Kill()
			}
			doubt.Release()
			for _, claim := range claims {
				u.remove(claim)
			}
			if crash {
				sidecar.Restart()
			}
			w.WaitEmpty()
		})
	}
}

// Such a claim looks like one that had a PV, and so its volume may be held. It must not vanish from view.
func TestTenantWhoFakesABindingCannotHideAVolume(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	u := newTenant(t, w)
	claim, _ := sidecar.KillDuringCreate(w.Claim("data", u.class))
	u.patch(claim, `{"metadata":{"annotations":{"pv.kubernetes.io/bind-completed":"yes"}},"spec":{"volumeName":"`+harness.VolumeName(claim)+`"}}`)
	sidecar.Restart()
	w.WaitIntentWhere(claim, "is attended to", func(intent *harness.Intent) bool { return intent.Status.Phase != ledgerv1.PhasePending })
	u.remove(claim)
	w.Eventually("the volume is deleted or shown as held", func() error {
		intents := w.Intents()
		return harness.Expect(len(intents) == 1 && intents[0].Status.Reason.Held() || len(w.Driver.Volumes()) == 0, "its intents are %+v", intents)
	})
}

// Such a claim looks like one that was rescued by hand.
func TestTenantWhoNamesAnotherVolumeCannotHideTheFirst(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	u := newTenant(t, w)
	claim, volume := sidecar.KillDuringCreate(w.Claim("data", u.class))
	w.Driver.Fill(volume)
	u.patch(claim, `{"spec":{"volumeName":"no-such-volume"}}`)
	sidecar.Restart()
	w.WaitReason(claim, ledgerv1.ReasonClaimBoundElsewhere)
	u.remove(claim)
	w.Driver.WantKept(volume)
	w.WaitReason(claim, ledgerv1.ReasonClaimBoundElsewhere)
}

func TestTenantCannotGetAnothersVolumeDeleted(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t, quickClient)
	u := newTenant(t, w)
	neighbour := harness.New(t)
	neighbour.Driver, neighbour.DriverName = w.Driver, w.DriverName
	bound, boundPV := neighbour.Claim("bound", u.class).BindAndFill()
	retained, retainedPV := neighbour.Claim("retained", w.Class("keep").Retain().Create()).BindAndFill()
	neighbour.DeleteAndWait(retained)
	waiting, waitingVolume := sidecar.KillDuringCreate(neighbour.Claim("waiting", u.class))
	w.Driver.Fill(waitingVolume)
	doubt := w.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Name: harness.VolumeName(waiting), Code: codes.Aborted})
	sidecar.Restart()

	for _, object := range []client.Object{boundPV, w.WaitIntent(bound, ledgerv1.PhaseBound)} {
		if err := u.Patch(t.Context(), object, merge(`{}`)); !apierrors.IsForbidden(err) {
			t.Errorf("the tenant's patch of a %T gets: %v", object, err)
		}
	}
	for _, theirs := range []*corev1.PersistentVolumeClaim{bound, retained, waiting} {
		volumeName := harness.VolumeName(theirs)
		// From the start, as a copy of their claim's manifest would.
		u.remove(u.claim(theirs.Name, func(claim *corev1.PersistentVolumeClaim) {
			claim.UID, claim.Annotations, claim.Spec.VolumeName = theirs.UID, theirs.Annotations, volumeName
		}))

		// And once a volume of the tenant's own is under way.
		gate := w.Driver.FailCreates(sampledriver.AfterEffect, codes.Internal)
		claim := u.claim(theirs.Name)
		w.Driver.WaitVolumeOf(claim)
		u.patch(claim, `{"metadata":{"annotations":{"pv.kubernetes.io/bind-completed":"yes"}},"spec":{"volumeName":"`+volumeName+`"}}`)
		w.WaitReason(claim, ledgerv1.ReasonClaimBoundElsewhere)
		gate.Release()
		u.remove(claim)
	}

	doubt.Release()
	neighbour.WaitBound(waiting)
	w.Driver.WantKept(boundPV.Spec.CSI.VolumeHandle, retainedPV.Spec.CSI.VolumeHandle, waitingVolume)
	w.Driver.WaitVolumes(3 + 3) // The neighbour's, and the tenant's held ones.
}
