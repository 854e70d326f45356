package server

import (
	"cmp"
	"context"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

// CreateVolume finishes the attempt that approach began.
func (s controller) CreateVolume(ctx context.Context, _ *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	var (
		v     backend.Volume
		reply backend.Reply
	)
	c := callOf(ctx)
	err := s.change(c.seq, func() (changes []backend.Change, err error) {
		reply = s.backend.Config.Modes.Reply
		v, changes, err = s.backend.Finish(c.attempt, time.Now())
		return changes, err
	})
	if err != nil || reply == backend.ReplyNoVolume {
		return &csi.CreateVolumeResponse{}, err
	}
	volume := s.csiVolume(v)
	if reply == backend.ReplyOddTopology {
		volume.AccessibleTopology = []*csi.Topology{{}, {Segments: map[string]string{"": "", "not a/label/key": "nor a value\n"}}}
	}
	return &csi.CreateVolumeResponse{Volume: volume}, nil
}

func (s *server) backendRequest(r *csi.CreateVolumeRequest) (backend.Request, error) {
	request := backend.Request{
		Name:  r.GetName(),
		Size:  r.GetCapacityRange().GetRequiredBytes(),
		Limit: r.GetCapacityRange().GetLimitBytes(),
		Source: backend.Source{
			VolumeID:   r.GetVolumeContentSource().GetVolume().GetVolumeId(),
			SnapshotID: r.GetVolumeContentSource().GetSnapshot().GetSnapshotId(),
		},
		Preferred:  s.config.zones(r.GetAccessibilityRequirements().GetPreferred()),
		Requisite:  s.config.zones(r.GetAccessibilityRequirements().GetRequisite()),
		Parameters: r.GetParameters(),
		Mutable:    r.GetMutableParameters(),
		Secrets:    r.GetSecrets(),
	}
	can := s.config.Capabilities
	return request, cmp.Or(
		offered(!can.NoCreateDelete),
		required("name", r.GetName() != ""),
		s.checkCapabilities(r.GetVolumeCapabilities()),
		unsupported("a volume as source", request.Source.VolumeID != "" && !can.Clone),
		unsupported("a snapshot as source", request.Source.SnapshotID != "" && !can.Snapshots),
		unsupported("mutable_parameters", len(request.Mutable) > 0 && !can.Modify),
		unsupported("accessibility_requirements", r.GetAccessibilityRequirements() != nil && !can.Topology),
	)
}

func (s *server) checkCapabilities(capabilities []*csi.VolumeCapability) error {
	err := required("volume_capabilities", len(capabilities) > 0)
	for _, c := range capabilities {
		mode := c.GetAccessMode().GetMode()
		fineGrained := mode == csi.VolumeCapability_AccessMode_SINGLE_NODE_SINGLE_WRITER ||
			mode == csi.VolumeCapability_AccessMode_SINGLE_NODE_MULTI_WRITER
		err = cmp.Or(err,
			required("access_type", c.GetAccessType() != nil),
			required("access_mode", mode != csi.VolumeCapability_AccessMode_UNKNOWN),
			unsupported(mode.String(), fineGrained && !s.config.Capabilities.SingleNodeMultiWriter))
	}
	return err
}

func (s *server) csiVolume(v backend.Volume) *csi.Volume {
	volume := &csi.Volume{
		VolumeId:           v.ID,
		CapacityBytes:      v.Size,
		VolumeContext:      s.config.VolumeContext,
		AccessibleTopology: s.config.topology(v.Zone),
	}
	switch {
	case v.Source.VolumeID != "":
		volume.ContentSource = &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Volume{
			Volume: &csi.VolumeContentSource_VolumeSource{VolumeId: v.Source.VolumeID},
		}}
	case v.Source.SnapshotID != "":
		volume.ContentSource = &csi.VolumeContentSource{Type: &csi.VolumeContentSource_Snapshot{
			Snapshot: &csi.VolumeContentSource_SnapshotSource{SnapshotId: v.Source.SnapshotID},
		}}
	}
	return volume
}

func offered(announced bool) error {
	if announced {
		return nil
	}
	return status.Error(codes.Unimplemented, "the driver does not announce the capability for this call")
}

func required(field string, present bool) error {
	if present {
		return nil
	}
	return status.Errorf(codes.InvalidArgument, "%s is required", field)
}

func unsupported(what string, used bool) error {
	if !used {
		return nil
	}
	return status.Errorf(codes.InvalidArgument, "the driver does not announce the capability for %s", what)
}
