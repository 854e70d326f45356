// Package clock tells the time by the API server's clock.
//
// The times in an intent are compared with those that the API server sets on it,
// and with those of sidecars on other nodes, so a node's own clock cannot be trusted.
package clock

import (
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"
)

// tolerance is how far the node's clock may be off before it is corrected.
const tolerance = 5 * time.Second

// behind is how far this node's clock is behind the API server's.
var behind atomic.Int64

// setAt is when behind last changed.
var setAt atomic.Pointer[time.Time]

// NotBeforeLastSet returns t, or the time of the last correction if that is later. A correction
// is a jump, which must not count as time that has passed.
func NotBeforeLastSet(t time.Time) time.Time {
	if set := setAt.Load(); set != nil && t.Before(*set) {
		return *set
	}
	return t
}

// Now is the current time by the API server's clock.
func Now() time.Time {
	if by := time.Duration(behind.Load()); by != 0 {
		// With its monotonic reading, a time would jump when the node's clock is corrected.
		return time.Now().Round(0).Add(by)
	}
	return time.Now()
}

// Follow wraps the transport to the API server, so that the Date of each response sets the clock.
func Follow(next http.RoundTripper) http.RoundTripper { return follower{next} }

type follower struct{ next http.RoundTripper }

func (f follower) WrappedRoundTripper() http.RoundTripper { return f.next }

func (f follower) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := f.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	// An error response may come from a proxy, with the proxy's date.
	if date, unreadable := http.ParseTime(response.Header.Get("Date")); unreadable == nil && response.StatusCode < http.StatusMultipleChoices {
		was := time.Duration(behind.Load())
		if is := estimate(was, sent, time.Now(), date); is != was && behind.CompareAndSwap(int64(was), int64(is)) {
			setAt.Store(new(Now()))
			klog.InfoS("This node's clock has changed against the API server's, which the sidecar uses; check the node's time service", "behind", is.Round(time.Second))
		}
	}
	return response, nil
}

// estimate keeps the last estimate unless a response rules it out. The response's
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
