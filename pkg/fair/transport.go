package fair

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// Transport keeps a number of requests in flight at most, and has callers take turns.
// A request that has taken longer than patience no longer counts, so none can block the rest.
func Transport(next http.RoundTripper, inFlight int, patience time.Duration) http.RoundTripper {
	return transport{next, newLine(), semaphore.NewWeighted(int64(inFlight)), patience}
}

type transport struct {
	next     http.RoundTripper
	line     line
	places   *semaphore.Weighted
	patience time.Duration
}

// WrappedRoundTripper lets client-go reach the connections.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.line.stand(request.Context(), func(ctx context.Context) error { return t.places.Acquire(ctx, 1) }); err != nil {
		return nil, err
	}
	leave := sync.OnceFunc(func() { t.places.Release(1) })
	defer leave()
	defer time.AfterFunc(t.patience, leave).Stop()
	return t.next.RoundTrip(request)
}
