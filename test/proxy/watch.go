package proxy

import (
	"bytes"
	"context"
	"io"
	"maps"
	"math"
	"net/http"
	"sync"
	"time"
)

// DelayWatches makes every watch of a resource, open or yet to be, run that far behind. Reads are not delayed.
func (p *API) DelayWatches(resource string, delay time.Duration) *Rule {
	rule := newRule(p.t)
	p.lags.mu.Lock()
	defer p.lags.mu.Unlock()
	p.lags.all = append(p.lags.all, lag{rule, resource, delay})
	return rule
}

// PauseWatches withholds the events of a resource until the rule is released, and loses none.
// An informer may fill its cache from a watch, so a sidecar that is starting may wait as well.
func (p *API) PauseWatches(resource string) *Rule {
	return p.DelayWatches(resource, math.MaxInt64)
}

type lag struct {
	rule     *Rule
	resource string
	delay    time.Duration
}

type lags struct {
	mu  sync.Mutex
	all []lag
}

// wait returns when a piece of a watch is due.
func (l *lags) wait(ctx context.Context, resource string, arrived time.Time) {
	l.mu.Lock()
	all := l.all
	l.mu.Unlock()
	for _, lag := range all {
		if lag.resource != resource || !lag.rule.inForce() {
			continue
		}
		lag.rule.hits.Add(1)
		select {
		case <-time.After(lag.delay - time.Since(arrived)):
		case <-lag.rule.released.Done():
		case <-ctx.Done():
		}
	}
}

type piece struct {
	data    []byte
	arrived time.Time
}

// backlog is how many pieces of a watch can wait before the API server sees a slow reader.
const backlog = 4096

func (p *API) watch(w http.ResponseWriter, in *http.Request, request Request) {
	ctx := in.Context()
	response, err := p.send(ctx, in, nil)
	if err != nil {
		refuse(w, err)
		return
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	control := http.NewResponseController(w)
	_ = control.Flush()

	pieces := make(chan piece, backlog)
	go readPieces(ctx, response.Body, pieces)
	for piece := range pieces {
		p.lags.wait(ctx, request.Resource, piece.arrived)
		if _, err := w.Write(piece.data); err != nil || control.Flush() != nil {
			return
		}
	}
}

// readPieces reads ahead of the delivery, so that delays do not add up.
func readPieces(ctx context.Context, from io.Reader, pieces chan<- piece) {
	defer close(pieces)
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if n > 0 {
			select {
			case pieces <- piece{bytes.Clone(buffer[:n]), time.Now()}:
			case <-ctx.Done():
				return
			}
		}
		if err != nil {
			return
		}
	}
}
