package fair

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"
)

// newQueue takes items such as "a/1", or "a/later" for the background.
func newQueue(t *testing.T, workers int, items ...string) workqueue.TypedInterface[string] {
	q := NewQueue("", workers, func(item string) Owner {
		namespace, name, _ := strings.Cut(item, "/")
		return Owner{Namespace: namespace, Background: name == "later"}
	})
	t.Cleanup(q.ShutDown)
	for _, item := range items {
		q.Add(item)
	}
	return q
}

func TestNamespacesTakeTurnsAndBackgroundWorkGoesLast(t *testing.T) {
	q := newQueue(t, 1, "a/later", "a/1", "a/2", "b/1", "b/2", "a/3")
	var got []string
	for q.Len() > 0 {
		item, _ := q.Get()
		got = append(got, item)
		q.Done(item)
	}
	if want := []string{"a/1", "b/1", "a/2", "b/2", "a/3", "a/later"}; !slices.Equal(got, want) {
		t.Errorf("the order is %v, want %v", got, want)
	}
}

func TestBackgroundWorkIsNotStarved(t *testing.T) {
	q := newQueue(t, 1, "a/later")
	for i := range backgroundShare {
		q.Add(fmt.Sprint("a/", i))
		item, _ := q.Get()
		if q.Done(item); item == "a/later" {
			return
		}
	}
	t.Errorf("it has had none of %d turns", backgroundShare)
}

func TestBusyNamespacesLeaveWorkersForAnother(t *testing.T) {
	q := newQueue(t, 100)
	for _, c := range []struct {
		namespace string
		workers   int
	}{{"a", 90}, {"b", 5}, {"c", 3}, {"d", 1}} {
		for i := range 500 {
			q.Add(fmt.Sprint(c.namespace, "/", i))
		}
		taken := 0
		for ; q.Len() > 0; taken++ {
			q.Get()
		}
		if taken != c.workers {
			t.Errorf("namespace %s gets %d workers, want %d", c.namespace, taken, c.workers)
		}
	}
}

func TestEveryItemIsWorkedOn(t *testing.T) {
	const workers = 20
	q := newQueue(t, workers)
	var left sync.WaitGroup
	for range workers {
		go func() {
			for item, end := q.Get(); !end; item, end = q.Get() {
				q.Done(item)
				left.Done()
			}
		}()
	}
	for i := range 5000 {
		left.Add(1)
		q.Add(fmt.Sprint(i*i%7, "/", i))
	}
	left.Wait()
}

// slowLimiter lets a test see who waits for the rate limit.
type slowLimiter struct {
	flowcontrol.RateLimiter
	arrived chan string
	leave   chan struct{}
}

func (l slowLimiter) Wait(ctx context.Context) error {
	l.arrived <- ctx.Value(callerKey{}).(string)
	<-l.leave
	return nil
}

func TestOnlyOneRequestOfACallerWaitsAtATime(t *testing.T) {
	l := slowLimiter{arrived: make(chan string, 101), leave: make(chan struct{})}
	limiter := Limiter(l)
	var requests sync.WaitGroup
	request := func(caller string) { requests.Go(func() { _ = limiter.Wait(WithCaller(t.Context(), caller)) }) }
	for range 100 {
		request("busy")
	}
	<-l.arrived
	request("other")
	if second := <-l.arrived; second != "other" {
		t.Errorf("the second in line is %s", second)
	}
	close(l.leave)
	requests.Wait()
}

// stalled is an API server that never answers.
type stalled struct{ arrived chan struct{} }

func (s stalled) RoundTrip(request *http.Request) (*http.Response, error) {
	s.arrived <- struct{}{}
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func TestFewRequestsAreInFlightAndSlowOnesBlockNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const requests, inFlight = 6, 2
		server := stalled{make(chan struct{}, requests)}
		bounded := Transport(server, inFlight, time.Second)
		for i := range requests {
			request := httptest.NewRequestWithContext(WithCaller(t.Context(), fmt.Sprint(i)), http.MethodGet, "/", nil)
			go func() { _, _ = bounded.RoundTrip(request) }() //nolint:bodyclose // There is never a response.
		}
		for want := inFlight; want <= requests; want += inFlight {
			if synctest.Wait(); len(server.arrived) != want {
				t.Fatalf("%d requests have arrived, want %d", len(server.arrived), want)
			}
			time.Sleep(time.Second)
		}
	})
}
