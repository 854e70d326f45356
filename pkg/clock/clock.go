// Package clock tells the time by the API server's clock.
//
// The times in an intent are compared with those that the API server stamps on it,
// and with those of sidecars on other nodes, so a node's own clock will not do.
package clock

import (
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"
)

// tolerance leaves alone a clock that is about right.
const tolerance = 5 * time.Second

// behind is how far this node's clock is behind the API server's.
var behind atomic.Int64

// setAt is when behind last changed.
var setAt atomic.Pointer[time.Time]

// NotBeforeLastSet moves a time up to when the clock was last set, since that may have been a jump.
func NotBeforeLastSet(t time.Time) time.Time {
	if set := setAt.Load(); set != nil && t.Before(*set) {
		return *set
	}
	return t
}

// Now is the present moment.
func Now() time.Time {
	if by := time.Duration(behind.Load()); by != 0 {
		// With its monotonic reading, a time would jump when the node's clock is put right.
		return time.Now().Round(0).Add(by)
	}
	return time.Now()
}

// Follow wraps the transport to the API server, whose answers set the clock.
func Follow(next http.RoundTripper) http.RoundTripper { return follower{next} }

type follower struct{ next http.RoundTripper }

func (f follower) WrappedRoundTripper() http.RoundTripper { return f.next }

func (f follower) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := f.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	// An error may be a proxy's, with a proxy's date.
	if date, unreadable := http.ParseTime(response.Header.Get("Date")); unreadable == nil && response.StatusCode < http.StatusMultipleChoices {
		was := time.Duration(behind.Load())
		if is := estimate(was, sent, time.Now(), date); is != was && behind.CompareAndSwap(int64(was), int64(is)) {
			setAt.Store(new(Now()))
			klog.InfoS("This node's clock has changed against the API server's, which the sidecar goes by; check the node's time service", "behind", is.Round(time.Second))
		}
	}
	return response, nil
}

// estimate keeps to the last estimate unless an answer rules that out. The answer's
// date was rounded down to the second, at some moment between sent and received.
func estimate(last time.Duration, sent, received, date time.Time) time.Duration {
	least, most := date.Sub(received), date.Add(time.Second).Sub(sent)
	for _, guess := range []time.Duration{last, 0} {
		if least-tolerance <= guess && guess <= most+tolerance {
			return guess
		}
	}
	return min(max(last, least), most)
}
