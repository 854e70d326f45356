package pvspec

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// ID identifies an intent's volume. It is the same as no other while there is no handle.
func ID(spec *v1alpha1.IntentSpec) volumeid.ID { return IDWith(spec, spec.VolumeHandle) }

// IDWith returns the ID that an intent would have with a handle.
func IDWith(spec *v1alpha1.IntentSpec, handle string) volumeid.ID {
	return volumeid.ID{Driver: spec.Driver, Handle: handle, InTree: spec.Template != nil && spec.Template.InTreePlugin != ""}
}

// Last returns the claim, class, secret and options that an intent's volume last had.
func Last(spec *v1alpha1.IntentSpec) v1alpha1.Current {
	if spec.Current != nil {
		return *spec.Current
	}
	last := v1alpha1.Current{Claim: spec.Claim, SecretRef: spec.SecretRef, Template: spec.Template, Volume: spec.Volume}
	if spec.Class != nil {
		last.StorageClassName = spec.Class.Name
	}
	// That a volume takes no secret is known only of one that we asked for.
	if spec.Origin != v1alpha1.OriginAdopted && spec.Origin != v1alpha1.OriginAudit {
		last.SecretRef = cmp.Or(last.SecretRef, &v1alpha1.SecretReference{})
	}
	return last
}

// Follow returns a spec, which must have its handle, brought up to date with a
// PersistentVolume of its volume.
func Follow(spec v1alpha1.IntentSpec, pv *corev1.PersistentVolume) v1alpha1.IntentSpec {
	if spec.Published == nil || spec.Published.UID != pv.UID {
		spec.Published = &v1alpha1.Publication{Name: pv.Name, UID: pv.UID}
		spec.Request, spec.InDoubt, spec.HeldAs, spec.StaticIDs, spec.ProbablyDeleted, spec.ReleasedAt = nil, false, "", nil, false, nil
	}
	spec.ReclaimPolicy, spec.Size = pv.Spec.PersistentVolumeReclaimPolicy, pv.Spec.Capacity.Storage().DeepCopy()

	last := Last(&spec)
	now, err := Describe(pv)
	if err != nil {
		return spec // It has no handle, so it is of no volume.
	}
	if now.Claim == nil || now.Claim.UID == "" {
		now.Claim = last.Claim // The PV is between two claims.
	}
	if now.SecretRef == nil || now.SecretRef.Name == "" && last.SecretRef == nil {
		now.SecretRef = last.SecretRef
	}
	if last.Template != nil {
		now.Template.ClaimResourceVersion = last.Template.ClaimResourceVersion
	}
	if !equality.Semantic.DeepEqual(now, last) {
		spec.Current = &now
	}
	return spec
}

// Adopt returns the spec that records an existing PersistentVolume, complete but
// for ClusterID and RecordedAt. The node is empty outside per-node mode.
func Adopt(pv *corev1.PersistentVolume, node string) (v1alpha1.IntentSpec, error) {
	now, err := Describe(pv)
	if err != nil {
		return v1alpha1.IntentSpec{}, err
	}
	id := volumeid.Of(pv)
	spec := v1alpha1.IntentSpec{
		Driver: id.Driver, Origin: v1alpha1.OriginAdopted, VolumeName: pv.Name, Node: node,
		Claim: now.Claim, Template: now.Template, VolumeHandle: id.Handle, Volume: now.Volume,
	}
	if now.StorageClassName != "" {
		spec.Class = &v1alpha1.ClassReference{Name: now.StorageClassName}
	}
	if now.SecretRef != nil && now.SecretRef.Name != "" {
		spec.SecretRef = now.SecretRef
	}
	return Follow(spec, pv), nil
}
