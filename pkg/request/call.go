package request

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
)

// Call is a CreateVolume call that is ready to be sent.
type Call struct {
	target  driver.Target
	request *csi.CreateVolumeRequest
}

// NewCall returns the call that a spec records. It fails if the spec records none, or a malformed one.
func NewCall(spec *v1alpha1.IntentSpec, secrets map[string]string) (Call, error) {
	request, err := createRequest(spec, secrets)
	if err != nil {
		return Call{}, err
	}
	return Call{driver.Target{Name: spec.VolumeName, Migrated: pvspec.ID(spec).InTree}, request}, nil
}

// Send makes the call. Pass the volume to ReadResult.
func (c Call) Send(ctx context.Context, to *driver.Client) (driver.Volume, error) {
	return to.CreateVolume(ctx, c.target, c.request)
}

func createRequest(spec *v1alpha1.IntentSpec, secrets map[string]string) (*csi.CreateVolumeRequest, error) {
	if spec.Request == nil || spec.Template == nil || spec.VolumeName == "" {
		return nil, errors.New("the intent records no CreateVolume request")
	}
	capabilities, badMode := volumeCapabilities(spec.Request.AccessModes, spec.Template)
	source, badSource := contentSource(spec.Source)
	topology, badTopology := unpackTopology(spec.Request.Topology)
	if err := errors.Join(badMode, badSource, badTopology); err != nil {
		return nil, fmt.Errorf("the intent's request is malformed: %w; look for %s on the backend, then delete the intent", err, spec.VolumeName)
	}
	return &csi.CreateVolumeRequest{
		Name:                      spec.VolumeName,
		CapacityRange:             &csi.CapacityRange{RequiredBytes: spec.Request.RequiredBytes},
		VolumeCapabilities:        capabilities,
		Parameters:                maps.Clone(spec.Request.Parameters),
		MutableParameters:         maps.Clone(spec.Request.MutableParameters),
		Secrets:                   secrets,
		VolumeContentSource:       source,
		AccessibilityRequirements: topology,
	}, nil
}

func volumeCapabilities(modes []v1alpha1.AccessMode, template *v1alpha1.Template) ([]*csi.VolumeCapability, error) {
	var capabilities []*csi.VolumeCapability
	for _, name := range modes {
		mode := csi.VolumeCapability_AccessMode_Mode(csi.VolumeCapability_AccessMode_Mode_value[string(name)])
		if mode == csi.VolumeCapability_AccessMode_UNKNOWN {
			return nil, fmt.Errorf("the access mode %.100q is unknown", name)
		}
		capability := &csi.VolumeCapability{AccessMode: &csi.VolumeCapability_AccessMode{Mode: mode}}
		if template.VolumeMode == corev1.PersistentVolumeBlock {
			capability.AccessType = &csi.VolumeCapability_Block{Block: &csi.VolumeCapability_BlockVolume{}}
		} else {
			capability.AccessType = &csi.VolumeCapability_Mount{Mount: &csi.VolumeCapability_MountVolume{
				FsType:     template.FSType,
				MountFlags: slices.Clone(template.MountOptions),
			}}
		}
		capabilities = append(capabilities, capability)
	}
	return capabilities, nil
}

func contentSource(source *v1alpha1.Source) (*csi.VolumeContentSource, error) {
	switch {
	case source == nil:
		return nil, nil
	case source.Kind == v1alpha1.SourceKindClaim:
		return &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Volume{
			Volume: &csi.VolumeContentSource_VolumeSource{VolumeId: source.Handle},
		}}, nil
	case source.Kind == v1alpha1.SourceKindSnapshot:
		return &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Snapshot{
			Snapshot: &csi.VolumeContentSource_SnapshotSource{SnapshotId: source.Handle},
		}}, nil
	}
	return nil, fmt.Errorf("the source kind %.100q is unknown", source.Kind)
}

func firstPreferred(call *csi.CreateVolumeRequest) *csi.Topology {
	if preferred := call.GetAccessibilityRequirements().GetPreferred(); len(preferred) > 0 {
		return preferred[0]
	}
	return nil
}
