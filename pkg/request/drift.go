package request

import (
	"encoding/json"
	"maps"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// Fingerprint returns a hash, in ten hex digits, of the spec's CreateVolume request and
// the reference to its secret.
func Fingerprint(spec *v1alpha1.IntentSpec) string {
	hashed := struct {
		Call      *csi.CreateVolumeRequest
		SecretRef *v1alpha1.SecretReference
		Malformed *v1alpha1.Request
	}{SecretRef: spec.SecretRef}
	var err error
	if hashed.Call, err = createRequest(spec, nil); err != nil {
		hashed.Call, hashed.Malformed = &csi.CreateVolumeRequest{Name: spec.VolumeName}, spec.Request
	}
	// Unlike protobuf's encodings, this one does not vary from build to build.
	// Nothing in it can fail to encode.
	data, _ := json.Marshal(hashed)
	return shortHash(data)
}

// Drift is how much a spec built now differs from one built earlier for the same claim.
type Drift int

const (
	// DriftNone means that both give the same call and the same PersistentVolume.
	DriftNone Drift = iota
	// DriftMinor means that they differ only in segments other than the most
	// preferred, as happens when zones and nodes come and go.
	DriftMinor
	// DriftMoved means that they differ only in where the volume is wanted, or in
	// the source, which was deleted and recreated.
	DriftMoved
	// DriftMajor means that someone has changed the class, the claim or the flags.
	DriftMajor
)

// Compare returns the drift between two specs. It is DriftMajor if either records
// no usable request.
func Compare(old, rebuilt *v1alpha1.IntentSpec) Drift {
	was, err := createRequest(old, nil)
	if err != nil {
		return DriftMajor
	}
	now, err := createRequest(rebuilt, nil)
	if err != nil || !equality.Semantic.DeepEqual(pvFields(old), pvFields(rebuilt)) {
		return DriftMajor
	}
	if proto.Equal(was, now) {
		return DriftNone
	}
	moved := old.Request.Settings != rebuilt.Request.Settings || old.SelectedNode != rebuilt.SelectedNode ||
		!maps.Equal(firstPreferred(was).GetSegments(), firstPreferred(now).GetSegments()) ||
		!proto.Equal(was.GetVolumeContentSource(), now.GetVolumeContentSource())
	was.AccessibilityRequirements, was.VolumeContentSource = nil, nil
	now.AccessibilityRequirements, now.VolumeContentSource = nil, nil
	switch {
	case !proto.Equal(was, now) || !equality.Semantic.DeepEqual(old.Class, rebuilt.Class):
		return DriftMajor
	case moved:
		return DriftMoved
	default:
		return DriftMinor
	}
}

// pvFields keeps the fields that affect the PersistentVolume but are not in the request.
func pvFields(spec *v1alpha1.IntentSpec) v1alpha1.IntentSpec {
	template := *spec.Template
	template.ClaimResourceVersion = ""
	return v1alpha1.IntentSpec{
		Driver:        spec.Driver,
		Claim:         spec.Claim,
		Class:         &v1alpha1.ClassReference{Name: ptr.Deref(spec.Class, v1alpha1.ClassReference{}).Name},
		ReclaimPolicy: spec.ReclaimPolicy,
		SecretRef:     spec.SecretRef,
		Template:      &template,
	}
}
