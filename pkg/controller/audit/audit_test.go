package audit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
)

type listerFunc func(maxEntries int32, token string) ([]driver.Volume, string, error)

func (f listerFunc) ListVolumes(_ context.Context, maxEntries int32, token string) ([]driver.Volume, string, error) {
	return f(maxEntries, token)
}

func TestListDoesWithoutTokensThatNeverWork(t *testing.T) {
	listed, err := list(t.Context(), listerFunc(func(maxEntries int32, token string) ([]driver.Volume, string, error) {
		switch {
		case token != "":
			return nil, "", status.Error(codes.Aborted, "stale token")
		case maxEntries > 0:
			return []driver.Volume{{Handle: "from-a-failed-try"}}, "next", nil
		default:
			return []driver.Volume{{Handle: "a"}, {Handle: "b"}, {Handle: "a"}}, "", nil
		}
	}), "disk.example.com")
	if err != nil || len(listed) != 2 {
		t.Errorf("got %v, %v; want the two volumes of the last try", listed, err)
	}
}

func TestListEndsWhenTokensAreEverNew(t *testing.T) {
	calls := 0
	_, err := list(t.Context(), listerFunc(func(int32, string) ([]driver.Volume, string, error) {
		calls++
		return []driver.Volume{{Handle: "a"}}, fmt.Sprint(calls), nil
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
				unnamed["a"] = &driver.Volume{}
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
	spec := untrackedSpec("disk.example.com", "", &driver.Volume{
		Handle: "a", CapacityBytes: -1, Context: huge, Topology: []v1alpha1.Segment{huge},
	})
	if spec.VolumeHandle != "a" || !spec.Size.IsZero() || spec.Volume.Context != nil || spec.Volume.AccessibleTopology != nil {
		t.Errorf("the spec has handle %q, size %s, %d keys and %d segments", spec.VolumeHandle, &spec.Size, len(spec.Volume.Context), len(spec.Volume.AccessibleTopology))
	}
}
