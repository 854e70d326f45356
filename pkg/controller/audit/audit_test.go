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
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
)

type listerFunc func(maxEntries int32, token string) ([]driver.Volume, string, error)

func (f listerFunc) ListVolumes(_ context.Context, maxEntries int32, token string) ([]driver.Volume, string, error) {
	return f(maxEntries, token)
}

func TestListFallsBackToOnePageWhenTokensNeverWork(t *testing.T) {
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

func TestListEndsWhenTheDriverKeepsReturningNewTokens(t *testing.T) {
	calls := 0
	_, err := list(t.Context(), listerFunc(func(int32, string) ([]driver.Volume, string, error) {
		calls++
		return []driver.Volume{{Handle: "a"}}, fmt.Sprint(calls), nil
	}), "disk.example.com")
	if !errors.Is(err, errTokenLoop) {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

func TestAVolumeIsUntrackedAfterTwoListings(t *testing.T) {
	// Each character is a listing: . lacks the volume, x has it, and ! has it and reports it.
	for _, listings := range []string{"x!!", "x.!.", "x..!", "x...x!"} {
		var past history
		for i, step := range listings {
			seen := observation{before: &inventory{}, after: &inventory{}, listed: listing{}}
			if step != '.' {
				seen.listed["a"] = &driver.Volume{}
			}
			var found findings
			if past, found = decide(past, seen, nil); len(found.untracked) > 0 != (step == '!') {
				t.Errorf("%s: listing %d reports %q", listings, i, found.untracked)
			}
		}
	}
}

func TestAMissingVolumeIsReportedOnceAfterTwoListingsInARow(t *testing.T) {
	cluster := &inventory{named: sets.New("a"), expected: map[types.UID]expectedVolume{"pv": {key: "a"}}}
	var past history
	for i, step := range []struct {
		listed                bool
		missing, newlyMissing int
	}{{false, 0, 0}, {true, 0, 0}, {false, 0, 0}, {false, 1, 1}, {false, 1, 0}, {true, 0, 0}} {
		seen := observation{before: cluster, after: cluster, listed: listing{}}
		if step.listed {
			seen.listed["a"] = &driver.Volume{}
		}
		var found findings
		past, found = decide(past, seen, func(*corev1.PersistentVolume) bool { return true })
		if found.missing != step.missing || len(found.newlyMissing) != step.newlyMissing || len(found.untracked) > 0 {
			t.Errorf("listing %d: got %+v, want %+v", i, found, step)
		}
	}
}

func TestAnUnansweredRequestDelaysTheReport(t *testing.T) {
	recorded := time.Unix(1e9, 0)
	for name, c := range map[string]struct {
		listed, now    time.Duration
		inFlight, want bool
	}{
		"listed after the request":  {listed: time.Second, now: time.Minute, want: true},
		"listed before the request": {listed: -time.Second, now: time.Minute, inFlight: true},
		"old request":               {listed: time.Second, now: answerTimeout},
		"old request, call running": {listed: time.Second, now: answerTimeout, inFlight: true, want: true},
	} {
		known := inventory{unanswered: []unansweredRequest{{recorded, c.inFlight}}}
		if got := known.mayBeCreating(recorded.Add(c.listed), recorded.Add(c.now)); got != c.want {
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
