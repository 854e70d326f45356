package request

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Result is what an intent records of a volume that exists.
type Result struct {
	Handle string
	Size   resource.Quantity
	// Volume is nil if the volume has no context, topology or defect.
	Volume *v1alpha1.Volume
	// TooLarge is set if the volume is unusable because its context and topology are too large to store.
	TooLarge error
}

// maxAnsweredBytes bounds a spec with the driver's answer, and leaves room for the rest of an intent.
const maxAnsweredBytes = maxSpecBytes + 256<<10

// ReadResult checks a driver's answer against the spec. An unusable volume is
// not an error, since it exists and must be recorded: it gets a Defect. The only
// error is an ID that an intent cannot store.
func ReadResult(spec *v1alpha1.IntentSpec, volume driver.Volume) (Result, error) {
	if err := checkHandle(volume.Handle); err != nil {
		return Result{}, fmt.Errorf("the driver's answer cannot be recorded: %w; report this to the driver's authors", err)
	}
	required, usesTopology := spec.Size.Value(), true
	if spec.Request != nil {
		required, usesTopology = spec.Request.RequiredBytes, !strings.HasSuffix(spec.Request.Settings, noTopologySuffix)
	}
	result := Result{Handle: volume.Handle, Size: binarySize(required), Volume: &v1alpha1.Volume{}}
	capacity := volume.CapacityBytes
	if capacity > 0 {
		result.Size = binarySize(capacity)
	}
	if len(volume.Context) > 0 {
		result.Volume.Context = volume.Context
	}
	if usesTopology {
		result.Volume.AccessibleTopology = volume.Topology
	}

	if size, limit := pvspec.Bytes(result.Volume), min(pvspec.MaxVolumeBytes, maxAnsweredBytes-pvspec.Bytes(spec)); size > limit {
		result.TooLarge = fmt.Errorf("the context and topology of the driver's volume take %d bytes, and the limit is %d", size, limit)
	}
	if result.TooLarge != nil || !pvspec.Storable(result.Volume) || !result.fitInTree(spec) {
		result.Volume = &v1alpha1.Volume{Defect: v1alpha1.DefectMalformed}
	}
	switch {
	case capacity != 0 && capacity < required:
		result.Volume.Defect = v1alpha1.DefectTooSmall
	case spec.Source != nil && !volume.HasContentSource:
		result.Volume.Defect = v1alpha1.DefectSourceIgnored
	}
	result.Volume = unlessEmpty(result.Volume)
	return result, nil
}

// fitInTree reports whether an in-tree PersistentVolume, if the spec asks for one, can
// describe the volume. It may use a different ID: vSphere's is the path of a file.
// DeleteVolume gets that ID, so the result takes it too. Otherwise the intent and
// its own PersistentVolume would look like two volumes.
func (r *Result) fitInTree(spec *v1alpha1.IntentSpec) bool {
	if spec.Template == nil || spec.Template.InTreePlugin == "" {
		return true
	}
	created := *spec
	created.VolumeHandle, created.Size, created.Volume = r.Handle, r.Size, r.Volume
	pv, err := pvspec.New(&created, "")
	if err != nil {
		return false
	}
	id := volumeid.Of(pv)
	if checkHandle(id.Handle) != nil {
		return false
	}
	if !id.Same(pvspec.ID(&created)) {
		r.Handle = id.Handle
	}
	return true
}

func checkHandle(handle string) error {
	if handle == "" {
		return errors.New("the volume has no ID")
	}
	if length := utf8.RuneCountInString(handle); length > v1alpha1.MaxHandleLength {
		return fmt.Errorf("the volume's ID has %d characters, and the limit is %d", length, v1alpha1.MaxHandleLength)
	}
	return nil
}

func unlessEmpty(volume *v1alpha1.Volume) *v1alpha1.Volume {
	if len(volume.Context) == 0 && len(volume.AccessibleTopology) == 0 && volume.Defect == "" {
		return nil
	}
	return volume
}

func binarySize(bytes int64) resource.Quantity {
	return *resource.NewQuantity(bytes, resource.BinarySI)
}

// RulesOutSecondVolume reports whether a PersistentVolume with the name of an unanswered request
// shows that the request created no second volume. A PersistentVolume from another
// request may not show that, since some backends keep names unique only within a zone.
// ours is true if one of our sidecars created the PersistentVolume.
func RulesOutSecondVolume(pv *corev1.PersistentVolume, ours bool, spec *v1alpha1.IntentSpec) bool {
	if spec.Request == nil || spec.Request.Topology == nil {
		return true
	}
	// The claim's UID is of no use here: the binder clears it, and admins change it.
	if ref := pv.Spec.ClaimRef; ours && ref != nil && spec.Template != nil && ref.ResourceVersion == spec.Template.ClaimResourceVersion {
		return true
	}
	requested, badTopology := unpackTopology(spec.Request.Topology)
	result, badVolume := pvspec.Describe(pv)
	if badTopology != nil || badVolume != nil || len(requested.GetPreferred()) == 0 {
		return false
	}
	if result.Volume == nil || len(result.Volume.AccessibleTopology) == 0 {
		return true // The volume is in no particular zone.
	}
	first := requested.GetPreferred()[0].GetSegments()
	return slices.ContainsFunc(result.Volume.AccessibleTopology, func(segment v1alpha1.Segment) bool {
		for key, value := range segment {
			if first[key] != value {
				return false
			}
		}
		return true
	})
}
