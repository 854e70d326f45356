package cluster

import (
	"context"
	"errors"
	"reflect"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// caches are filled by hand.
type caches struct {
	cache.Informers
	byKind map[reflect.Type]toolscache.SharedIndexInformer
}

func (c caches) GetInformer(_ context.Context, example client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	informer := toolscache.NewSharedIndexInformer(&toolscache.ListWatch{}, example, 0, toolscache.Indexers{})
	c.byKind[reflect.TypeOf(example)] = informer
	return informer, nil
}

// pager lists its PVs one to a page, after an empty one. Every other read of it gives fault.
type pager struct {
	volumes []corev1.PersistentVolume
	fault   error
}

func (p pager) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return p.fault
}

func (p pager) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	page, ok := list.(*corev1.PersistentVolumeList)
	if !ok {
		return p.fault
	}
	var at int
	if token := new(client.ListOptions).ApplyOptions(options).Continue; token != "" {
		at, _ = strconv.Atoi(token) // It is one of ours.
		page.Items = p.volumes[at-1 : at]
	}
	if at < len(p.volumes) {
		page.Continue = strconv.Itoa(at + 1)
	}
	return nil
}

// readerOf has the objects in its caches as the filter leaves them, and lists the PVs whole.
func readerOf(t *testing.T, ours scope.Scope, objects ...client.Object) *Reader {
	t.Helper()
	informers, live := caches{byKind: map[reflect.Type]toolscache.SharedIndexInformer{}}, &pager{}
	r, err := NewReader(t.Context(), informers, live, ours)
	for _, object := range objects {
		if pv, ok := object.(*corev1.PersistentVolume); ok {
			live.volumes = append(live.volumes, *pv)
		}
		if cached := object.DeepCopyObject(); FilterFor(ours, noticeNone)(cached) {
			err = errors.Join(err, informers.byKind[reflect.TypeOf(object)].GetIndexer().Add(cached))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func provisioned(provisioner string, claim corev1.ObjectReference) *corev1.PersistentVolume {
	pv := volume("pv", ours.Driver, "handle")
	pv.Annotations, pv.Spec.ClaimRef = map[string]string{pvspec.ProvisionedByAnnotation: provisioner}, &claim
	return &pv
}

func TestEveryPVOfAVolumeIsFound(t *testing.T) {
	const gce = "pd.csi.storage.gke.io"
	id := volumeid.ID{Driver: gce, Handle: "projects/p/zones/a/disks/d"}
	inTree := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "in-tree"}}
	inTree.Spec.GCEPersistentDisk = &corev1.GCEPersistentDiskVolumeSource{PDName: "d"}
	disowned := volume("disowned", gce, id.Handle)
	disowned.Annotations = map[string]string{pvspec.ProvisionedByAnnotation: "another"}

	for pv, want := range map[*corev1.PersistentVolume]int{
		inTree:    1,
		&disowned: 1,
		new(volume("respelt", gce, "projects/42/zones/a/disks/d")): 1,
		new(volume("zone-b", gce, "projects/p/zones/b/disks/d")):   0,
		new(volume("foreign", "other", id.Handle)):                 0,
	} {
		r := readerOf(t, scope.Scope{Driver: gce}, pv)
		listing, err := r.Listing(t.Context(), time.Time{})
		// A listing goes by the key alone, so it may name more.
		if cached := len(r.WithHandle(id)); err != nil || cached != want || len(listing.PVs[id.Key()]) < want {
			t.Errorf("%s: %d cached, listed %+v, error %v; want %d", pv.Name, cached, listing, err, want)
		}
	}
}

func noticeNone(*corev1.PersistentVolume) bool { return false }

func TestListingFindsThePVsThatMayLeadToAVolume(t *testing.T) {
	claim := corev1.ObjectReference{Namespace: "shop", Name: "data"}
	for name, c := range map[string]struct {
		edit               func(*corev1.PersistentVolume)
		mentioned, rescued bool
	}{
		"provisioned for its claim":  {edit: func(*corev1.PersistentVolume) {}},
		"made by hand for its claim": {edit: func(pv *corev1.PersistentVolume) { pv.Annotations = nil }, rescued: true},
		"copied, with its folder":    {edit: func(pv *corev1.PersistentVolume) { pv.Spec.CSI.VolumeHandle = "nas#/export#pvc-1" }, mentioned: true},
		"with its name":              {edit: func(pv *corev1.PersistentVolume) { pv.Name = "pvc-1" }, mentioned: true},
		"that stands in": {edit: func(pv *corev1.PersistentVolume) {
			pv.Name, pv.Annotations, pv.Labels = "pvc-1", nil, map[string]string{v1alpha1.StandInLabel: "true"}
		}},
	} {
		pv := provisioned(ours.Driver, claim)
		c.edit(pv)
		found, err := readerOf(t, ours, pv).Listing(t.Context(), time.Time{})
		if err != nil || (found.Mentions["pvc-1"] != "") != c.mentioned || found.Rescued.Has(types.NamespacedName{Namespace: "shop", Name: "data"}) != c.rescued {
			t.Errorf("a PV %s: got %+v, error %v", name, found, err)
		}
	}
}

func TestFailedReadIsNoAbsence(t *testing.T) {
	r := &Reader{scope: ours, live: pager{fault: errors.New("the API server is down")}}
	_, claimErr := r.LiveClaim(t.Context(), types.NamespacedName{Namespace: "shop", Name: "data"})
	_, volumeErr := r.LiveVolume(t.Context(), "pv")
	_, classErr := r.LiveClass(t.Context(), "fast")
	if claimErr == nil || volumeErr == nil || classErr == nil {
		t.Errorf("the errors for a claim, a PV and a class are %v, %v and %v", claimErr, volumeErr, classErr)
	}
}

func TestAttached(t *testing.T) {
	attaching := ours
	attaching.Attaches = true
	named := &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "named"}}
	named.Spec.Source.PersistentVolumeName = new("used")
	r := readerOf(t, attaching, named, &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "inline"}})
	if !r.Attached("used") || r.Attached("idle") || readerOf(t, ours).Attached("used") {
		t.Error("want only the PV with an attachment attached, and only for a driver that attaches")
	}
}

func TestOtherProvisionerUntil(t *testing.T) {
	created := time.Unix(1000, 0)
	wrote := func(fields string) func(*corev1.PersistentVolume) {
		return func(pv *corev1.PersistentVolume) {
			pv.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: v1alpha1.FieldManager, FieldsV1: metav1.NewFieldsV1(fields)}}
		}
	}
	for name, c := range map[string]struct {
		edit  func(*corev1.PersistentVolume)
		other bool
	}{
		"another provisioner's":     {func(*corev1.PersistentVolume) {}, true},
		"theirs, which we patched":  {wrote(`{"f:metadata":{}}`), true},
		"ours":                      {wrote(`{"f:spec":{}}`), false},
		"ours by the ledger's word": {func(pv *corev1.PersistentVolume) { pv.Name = "recorded" }, false},
		"made by hand":              {func(pv *corev1.PersistentVolume) { pv.Annotations = nil }, false},
	} {
		pv := provisioned(ours.Driver, corev1.ObjectReference{})
		pv.CreationTimestamp = metav1.NewTime(created)
		c.edit(pv)
		var want time.Time
		if c.other {
			want = created.Add(time.Second) // The end of the second that the PV was made in.
		}
		if got := readerOf(t, ours, pv).OtherProvisionerUntil(func(pv string) bool { return pv == "recorded" }); !got.Equal(want) {
			t.Errorf("a PV that is %s: got %s, want %s", name, got, want)
		}
	}
}
