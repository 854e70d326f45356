package sampledriver

import (
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

func TestMalformedReplies(t *testing.T) {
	for reply, malformed := range map[backend.Reply]func(*csi.Volume) bool{
		backend.ReplyNoVolume:      func(v *csi.Volume) bool { return v == nil },
		backend.ReplyEmptyID:       func(v *csi.Volume) bool { return v != nil && v.GetVolumeId() == "" },
		backend.ReplyTooSmall:      func(v *csi.Volume) bool { return v.GetCapacityBytes() == 1<<29 },
		backend.ReplySourceIgnored: func(v *csi.Volume) bool { return v != nil && v.GetContentSource() == nil },
		backend.ReplyOversizedID:   func(v *csi.Volume) bool { return len(v.GetVolumeId()) == 64<<10 },
		backend.ReplyOddTopology:   func(v *csi.Volume) bool { return len(v.GetAccessibleTopology()) == 2 },
	} {
		t.Run(string(reply), func(t *testing.T) {
			r := start(t, Config{Capabilities: everything, Backend: Backend{Modes: Modes{Reply: reply}}})
			clone := cloneRequest("x", must(r.InsertVolume(Volume{})).ID)
			for _, call := range []string{"first call", "replay"} {
				if v := must(r.csi.CreateVolume(r.ctx, clone)).GetVolume(); !malformed(v) {
					t.Errorf("%s answered %.300v", call, v)
				}
				r.wantVolumes(2)
			}
			r.remove(must(r.Volumes())[1].ID, codes.OK)
			r.wantVolumes(1)
		})
	}
}

func TestMalformedErrors(t *testing.T) {
	for reply, want := range map[backend.Reply]string{
		backend.ReplyErrorEchoesSecret: "s3cret",
		backend.ReplyHugeError:         strings.Repeat("backend failure ", 16<<10),
	} {
		r := start(t, Config{Backend: Backend{Modes: Modes{Reply: reply}}})
		withSecret := request("x")
		withSecret.Secrets = map[string]string{"key": "s3cret"}
		if _, err := r.csi.CreateVolume(r.ctx, withSecret); status.Code(err) != codes.Internal || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %.300v", reply, err)
		}
		r.wantVolumes(0)
	}
}

func TestCallsNeedTheirCapability(t *testing.T) {
	r := start(t, Config{})
	r.create(cloneRequest("x", must(r.InsertVolume(Volume{})).ID), codes.InvalidArgument)
	if _, err := r.csi.ListVolumes(r.ctx, &csi.ListVolumesRequest{}); status.Code(err) != codes.Unimplemented {
		t.Errorf("ListVolumes: %v", err)
	}

	r = start(t, Config{Capabilities: Capabilities{NoCreateDelete: true}})
	r.create(request("x"), codes.Unimplemented)
	if got := must(r.csi.ControllerGetCapabilities(r.ctx, &csi.ControllerGetCapabilitiesRequest{})); len(got.GetCapabilities()) != 0 {
		t.Errorf("announced %v", got)
	}
}

func TestTopologyAndCapacityBySegment(t *testing.T) {
	for zone, segments := range map[string]map[string]string{
		"a":              {"zone": "a"},
		"node=n1,rack=7": {"rack": "7", "node": "n1"},
	} {
		r := start(t, Config{Capabilities: everything, TopologyKey: "zone", Backend: Backend{Capacity: map[string]int64{zone: 3 << 30}}})
		topology, placed := &csi.Topology{Segments: segments}, request("x")
		placed.AccessibilityRequirements = &csi.TopologyRequirement{Requisite: []*csi.Topology{topology}}
		v := must(r.csi.CreateVolume(r.ctx, placed)).GetVolume()
		if diff := cmp.Diff(segments, v.GetAccessibleTopology()[0].GetSegments()); diff != "" {
			t.Error(diff)
		}
		if free := must(r.csi.GetCapacity(r.ctx, &csi.GetCapacityRequest{AccessibleTopology: topology})).GetAvailableCapacity(); free != 2<<30 {
			t.Errorf("zone %s has %d bytes free", zone, free)
		}
	}
}
