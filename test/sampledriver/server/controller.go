package server

import (
	"cmp"
	"context"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

type controller struct {
	csi.UnimplementedControllerServer
	*server
}

// serve runs a call's operation on the backend, unless one of its checks failed.
func (s controller) serve(ctx context.Context, operate func() ([]backend.Change, error), checks ...error) error {
	if err := cmp.Or(checks...); err != nil {
		return err
	}
	return s.change(callOf(ctx).seq, operate)
}

func (s controller) ControllerGetCapabilities(context.Context, *csi.ControllerGetCapabilitiesRequest) (*csi.ControllerGetCapabilitiesResponse, error) {
	response := &csi.ControllerGetCapabilitiesResponse{}
	announce := func(on bool, rpc csi.ControllerServiceCapability_RPC_Type) {
		if on {
			response.Capabilities = append(response.Capabilities, &csi.ControllerServiceCapability{
				Type: &csi.ControllerServiceCapability_Rpc{Rpc: &csi.ControllerServiceCapability_RPC{Type: rpc}},
			})
		}
	}
	can := s.config.Capabilities
	announce(!can.NoCreateDelete, csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME)
	announce(can.Clone, csi.ControllerServiceCapability_RPC_CLONE_VOLUME)
	announce(can.Snapshots, csi.ControllerServiceCapability_RPC_CREATE_DELETE_SNAPSHOT)
	announce(can.Publish, csi.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME)
	announce(can.Modify, csi.ControllerServiceCapability_RPC_MODIFY_VOLUME)
	announce(can.List, csi.ControllerServiceCapability_RPC_LIST_VOLUMES)
	announce(can.Capacity, csi.ControllerServiceCapability_RPC_GET_CAPACITY)
	announce(can.SingleNodeMultiWriter, csi.ControllerServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER)
	return response, nil
}

func (s controller) DeleteVolume(ctx context.Context, r *csi.DeleteVolumeRequest) (*csi.DeleteVolumeResponse, error) {
	if proceed, err := s.readPV(ctx, r.GetVolumeId()); !proceed {
		return &csi.DeleteVolumeResponse{}, err
	}
	return &csi.DeleteVolumeResponse{}, s.serve(ctx, func() ([]backend.Change, error) {
		return s.backend.Delete(r.GetVolumeId(), r.GetSecrets())
	}, offered(!s.config.Capabilities.NoCreateDelete), required("volume_id", r.GetVolumeId() != ""))
}

func (s controller) ControllerPublishVolume(ctx context.Context, r *csi.ControllerPublishVolumeRequest) (*csi.ControllerPublishVolumeResponse, error) {
	attach := func() ([]backend.Change, error) {
		if r.GetNodeId() != s.config.NodeID {
			return nil, status.Errorf(codes.NotFound, "there is no node %q", r.GetNodeId())
		}
		return s.backend.Attach(r.GetVolumeId(), r.GetNodeId())
	}
	return &csi.ControllerPublishVolumeResponse{}, s.serve(ctx, attach,
		offered(s.config.Capabilities.Publish),
		required("volume_id", r.GetVolumeId() != ""),
		required("node_id", r.GetNodeId() != ""),
		required("volume_capability", r.GetVolumeCapability() != nil))
}

func (s controller) ControllerUnpublishVolume(ctx context.Context, r *csi.ControllerUnpublishVolumeRequest) (*csi.ControllerUnpublishVolumeResponse, error) {
	return &csi.ControllerUnpublishVolumeResponse{}, s.serve(ctx, func() ([]backend.Change, error) {
		v, _ := s.backend.Volume(r.GetVolumeId())
		if v.AttachedTo == "" || r.GetNodeId() != "" && r.GetNodeId() != v.AttachedTo {
			return nil, nil
		}
		return s.backend.Attach(v.ID, "")
	}, offered(s.config.Capabilities.Publish), required("volume_id", r.GetVolumeId() != ""))
}

func (s controller) ControllerModifyVolume(ctx context.Context, r *csi.ControllerModifyVolumeRequest) (*csi.ControllerModifyVolumeResponse, error) {
	return &csi.ControllerModifyVolumeResponse{}, s.serve(ctx, func() ([]backend.Change, error) {
		return s.backend.Modify(r.GetVolumeId(), r.GetMutableParameters())
	}, offered(s.config.Capabilities.Modify), required("volume_id", r.GetVolumeId() != ""))
}

func (s controller) ValidateVolumeCapabilities(ctx context.Context, r *csi.ValidateVolumeCapabilitiesRequest) (*csi.ValidateVolumeCapabilitiesResponse, error) {
	response := &csi.ValidateVolumeCapabilitiesResponse{}
	if err := s.checkCapabilities(r.GetVolumeCapabilities()); err != nil {
		response.Message = status.Convert(err).Message()
	} else {
		response.Confirmed = &csi.ValidateVolumeCapabilitiesResponse_Confirmed{VolumeCapabilities: r.GetVolumeCapabilities()}
	}
	return response, s.serve(ctx, func() ([]backend.Change, error) {
		if _, ok := s.backend.Volume(r.GetVolumeId()); !ok {
			return nil, status.Errorf(codes.NotFound, "there is no volume %q", r.GetVolumeId())
		}
		return nil, nil
	}, required("volume_id", r.GetVolumeId() != ""), required("volume_capabilities", len(r.GetVolumeCapabilities()) > 0))
}

func (s controller) ListVolumes(ctx context.Context, r *csi.ListVolumesRequest) (*csi.ListVolumesResponse, error) {
	response := &csi.ListVolumesResponse{}
	return response, s.serve(ctx, func() ([]backend.Change, error) {
		page, next, err := s.backend.List(r.GetStartingToken(), int(r.GetMaxEntries()))
		response.NextToken = next
		for _, v := range page {
			response.Entries = append(response.Entries, &csi.ListVolumesResponse_Entry{Volume: s.csiVolume(v)})
		}
		return nil, err
	}, offered(s.config.Capabilities.List), required("a max_entries of 0 or more", r.GetMaxEntries() >= 0))
}

func (s controller) GetCapacity(ctx context.Context, r *csi.GetCapacityRequest) (*csi.GetCapacityResponse, error) {
	response := &csi.GetCapacityResponse{}
	return response, s.serve(ctx, func() ([]backend.Change, error) {
		response.AvailableCapacity = s.backend.Available(s.config.zone(r.GetAccessibleTopology()))
		return nil, nil
	}, offered(s.config.Capabilities.Capacity))
}

func (s controller) CreateSnapshot(ctx context.Context, r *csi.CreateSnapshotRequest) (*csi.CreateSnapshotResponse, error) {
	response := &csi.CreateSnapshotResponse{}
	return response, s.serve(ctx, func() ([]backend.Change, error) {
		snapshot, changes, err := s.backend.CreateSnapshot(r.GetName(), r.GetSourceVolumeId(), time.Now())
		response.Snapshot = &csi.Snapshot{
			SnapshotId:     snapshot.ID,
			SourceVolumeId: snapshot.VolumeID,
			SizeBytes:      snapshot.Size,
			CreationTime:   timestamppb.New(snapshot.Created),
			ReadyToUse:     true,
		}
		return changes, err
	}, offered(s.config.Capabilities.Snapshots), required("name", r.GetName() != ""), required("source_volume_id", r.GetSourceVolumeId() != ""))
}

func (s controller) DeleteSnapshot(ctx context.Context, r *csi.DeleteSnapshotRequest) (*csi.DeleteSnapshotResponse, error) {
	return &csi.DeleteSnapshotResponse{}, s.serve(ctx, func() ([]backend.Change, error) {
		return s.backend.DeleteSnapshot(r.GetSnapshotId())
	}, offered(s.config.Capabilities.Snapshots), required("snapshot_id", r.GetSnapshotId() != ""))
}
