package audit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

type listerFunc func(*csi.ListVolumesRequest) (*csi.ListVolumesResponse, error)

func (f listerFunc) ListVolumes(_ context.Context, req *csi.ListVolumesRequest) (*csi.ListVolumesResponse, error) {
	return f(req)
}

func page(next string, ids ...string) *csi.ListVolumesResponse {
	reply := &csi.ListVolumesResponse{NextToken: next, Entries: []*csi.ListVolumesResponse_Entry{{}}}
	for _, id := range ids {
		reply.Entries = append(reply.Entries, &csi.ListVolumesResponse_Entry{Volume: &csi.Volume{VolumeId: id}})
	}
	return reply
}

func TestListDoesWithoutTokensThatNeverWork(t *testing.T) {
	listed, err := list(t.Context(), listerFunc(func(req *csi.ListVolumesRequest) (*csi.ListVolumesResponse, error) {
		switch {
		case req.StartingToken != "":
			return nil, status.Error(codes.Aborted, "stale token")
		case req.MaxEntries > 0:
			return page("next", "from-a-failed-try"), nil
		default:
			return page("", "a", "b", "a", ""), nil
		}
	}), "disk.example.com")
	if err != nil || len(listed) != 2 {
		t.Errorf("got %v, %v; want the two volumes of the last try", listed, err)
	}
}

func TestListEndsWhenTokensAreEverNew(t *testing.T) {
	calls := 0
	_, err := list(t.Context(), listerFunc(func(*csi.ListVolumesRequest) (*csi.ListVolumesResponse, error) {
		calls++
		return page(fmt.Sprint(calls), "a"), nil
	}), "disk.example.com")
	if !errors.Is(err, errTokenLoop) {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

func TestAFindingTakesTwoListings(t *testing.T) {
	// Each character is a listing: x has the volume, and ! has it and makes it a finding.
	for _, story := range []string{"x!!", "x.!.", "x..!", "x...x!"} {
		known := suspects{}
		for i, step := range story {
			unnamed := listing{}
			if step != '.' {
				unnamed["a"] = &csi.Volume{}
			}
			if found := len(known.observe(unnamed, time.Time{})) > 0; found != (step == '!') {
				t.Errorf("%s: at listing %d the volume is a finding: %t", story, i, found)
			}
		}
	}
}

func TestAnOpenRequestHoldsFindingsBackForAWhile(t *testing.T) {
	recorded := time.Unix(1e9, 0)
	known := inventory{open: []openRequest{{"pvc-1", recorded}}}
	for name, c := range map[string]struct {
		listed, now time.Duration
		busy, want  bool
	}{
		"listed after the request":  {listed: time.Second, now: time.Minute, want: true},
		"listed before the request": {listed: -time.Second, now: time.Minute, busy: true},
		"old request":               {listed: time.Second, now: patience},
		"old request, call running": {listed: time.Second, now: patience, busy: true, want: true},
	} {
		if got := known.mayBeCreating(recorded.Add(c.listed), recorded.Add(c.now), func(string) bool { return c.busy }); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestOversizedDetailsAreLeftOut(t *testing.T) {
	huge := map[string]string{"key": strings.Repeat("x", maxDetailBytes)}
	spec := untrackedSpec("disk.example.com", "", &csi.Volume{
		VolumeId: "a", CapacityBytes: -1, VolumeContext: huge, AccessibleTopology: []*csi.Topology{{Segments: huge}, nil},
	})
	if spec.VolumeHandle != "a" || !spec.Size.IsZero() || spec.Volume.Context != nil || spec.Volume.AccessibleTopology != nil {
		t.Errorf("the spec has handle %q, size %s, %d keys and %d segments", spec.VolumeHandle, &spec.Size, len(spec.Volume.Context), len(spec.Volume.AccessibleTopology))
	}
}
