package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// Target names the volume that a call changes.
type Target struct {
	Name string
	// Migrated is true for a volume of an in-tree plugin.
	Migrated bool
}

// Volume is a backend volume as the driver describes it.
type Volume struct {
	Handle string
	// CapacityBytes is 0 if the driver does not know the size.
	CapacityBytes int64
	Context       map[string]string
	// Topology has no empty segments.
	Topology []v1alpha1.Segment
	// HasContentSource is true if the volume was filled from a snapshot or another volume.
	HasContentSource bool
}

func volumeFrom(reply *csi.Volume) Volume {
	volume := Volume{
		Handle:           reply.GetVolumeId(),
		CapacityBytes:    reply.GetCapacityBytes(),
		Context:          reply.GetVolumeContext(),
		HasContentSource: reply.GetContentSource() != nil,
	}
	for _, topology := range reply.GetAccessibleTopology() {
		if len(topology.GetSegments()) > 0 {
			volume.Topology = append(volume.Topology, topology.GetSegments())
		}
	}
	return volume
}

// Capacity is the free space that the driver reports.
type Capacity struct {
	AvailableBytes int64
	// MaxVolumeBytes is nil if the driver reports no limit.
	MaxVolumeBytes *int64
}

// CreateVolume sends a request that package request has built. It returns a volume
// that has a handle, or an error.
func (c *Client) CreateVolume(ctx context.Context, target Target, req *csi.CreateVolumeRequest) (Volume, error) {
	ctx, done, err := c.begin(ctx, target)
	if err != nil {
		return Volume{}, err
	}
	defer done()
	var reached peer.Peer
	switch reply, err := c.controller.CreateVolume(ctx, req, grpc.Peer(&reached)); {
	case err != nil && reached.Addr == nil:
		return Volume{}, notSent(err) // There was no connection to send it on.
	case err != nil:
		return Volume{}, err
	case reply.GetVolume().GetVolumeId() == "":
		return Volume{}, status.Error(codes.Internal, "the driver answered OK without a volume ID")
	default:
		return volumeFrom(reply.GetVolume()), nil
	}
}

// DeleteVolume deletes the backend volume with the handle.
func (c *Client) DeleteVolume(ctx context.Context, target Target, handle string, secrets map[string]string) error {
	ctx, done, err := c.begin(ctx, target)
	if err != nil {
		return err
	}
	defer done()
	_, err = c.controller.DeleteVolume(ctx, &csi.DeleteVolumeRequest{VolumeId: handle, Secrets: secrets})
	return err
}

// GetCapacity sends a request that package request has built.
func (c *Client) GetCapacity(ctx context.Context, req *csi.GetCapacityRequest) (Capacity, error) {
	reply, err := c.controller.GetCapacity(ctx, req)
	if err != nil {
		return Capacity{}, err
	}
	capacity := Capacity{AvailableBytes: reply.GetAvailableCapacity()}
	if limit := reply.GetMaximumVolumeSize(); limit != nil {
		capacity.MaxVolumeBytes = new(limit.GetValue())
	}
	return capacity, nil
}

// SegmentCapacity asks how much space a topology segment has for a class with these parameters.
func (c *Client) SegmentCapacity(ctx context.Context, parameters map[string]string, segment v1alpha1.Segment) (Capacity, error) {
	return c.GetCapacity(ctx, &csi.GetCapacityRequest{Parameters: parameters, AccessibleTopology: &csi.Topology{Segments: segment}})
}

// ListVolumes reads one page of the backend's volumes, and leaves out entries that have no
// handle. The first page takes an empty token, and the last page returns one.
func (c *Client) ListVolumes(ctx context.Context, maxEntries int32, token string) (volumes []Volume, nextToken string, err error) {
	reply, err := c.controller.ListVolumes(ctx, &csi.ListVolumesRequest{MaxEntries: maxEntries, StartingToken: token})
	if err != nil {
		return nil, "", err
	}
	for _, entry := range reply.GetEntries() {
		if volume := volumeFrom(entry.GetVolume()); volume.Handle != "" {
			volumes = append(volumes, volume)
		}
	}
	return volumes, reply.GetNextToken(), nil
}

// Busy reports whether a call is in flight for a volume name.
func (c *Client) Busy(name string) bool {
	_, busy := c.inFlight.Load(name)
	return busy
}

type migratedKey struct{}

// begin reserves a volume name for one call. It does not wait for a name that is
// busy, because the caller's checks would be out of date by then.
func (c *Client) begin(ctx context.Context, target Target) (context.Context, func(), error) {
	if !c.info.Capabilities.CreateDelete {
		return nil, nil, notSent(errors.New("the driver lacks the capability CREATE_DELETE_VOLUME"))
	}
	if err := c.permit(); err != nil {
		return nil, nil, notSent(err)
	}
	if _, busy := c.inFlight.LoadOrStore(target.Name, struct{}{}); busy {
		return nil, nil, notSent(fmt.Errorf("another call is in flight for volume %s", target.Name))
	}
	return context.WithValue(ctx, migratedKey{}, target.Migrated), func() { c.inFlight.Delete(target.Name) }, nil
}
