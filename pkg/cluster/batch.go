package cluster

import (
	"time"

	"golang.org/x/sync/singleflight"
)

// Batch lets one request serve all who were waiting when it began. So an answer is never
// older than the question, and a burst makes few requests. Its zero value is ready.
type Batch[T any] struct{ requests singleflight.Group }

// Do returns the result of a request for a key, which the callers share and must not change.
func (b *Batch[T]) Do(key string, request func() (T, error)) (T, error) {
	type answer struct {
		began time.Time
		value T
	}
	for asked := time.Now(); ; {
		got, err, _ := b.requests.Do(key, func() (any, error) {
			began := time.Now()
			value, err := request()
			return answer{began, value}, err
		})
		if a := got.(answer); !a.began.Before(asked) {
			return a.value, err
		}
	}
}
