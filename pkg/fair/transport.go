package fair

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// Transport limits the requests in flight, and has callers take turns.
// A request that has taken longer than slowAfter no longer counts, so that it cannot block the rest.
func Transport(next http.RoundTripper, inFlight int, slowAfter time.Duration) http.RoundTripper {
	return transport{next, newCallerLocks(), semaphore.NewWeighted(int64(inFlight)), slowAfter}
}

type transport struct {
	next      http.RoundTripper
	locks     callerLocks
	slots     *semaphore.Weighted
	slowAfter time.Duration
}

// WrappedRoundTripper lets client-go reach the connections.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.locks.do(request.Context(), func(ctx context.Context) error { return t.slots.Acquire(ctx, 1) }); err != nil {
		return nil, err
	}
	release := sync.OnceFunc(func() { t.slots.Release(1) })
	defer release()
	defer time.AfterFunc(t.slowAfter, release).Stop()
	return t.next.RoundTrip(request)
}
