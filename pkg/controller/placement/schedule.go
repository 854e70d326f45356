package placement

import (
	"math/rand/v2"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// minRetryDelay keeps a base delay of zero from making a busy loop.
const minRetryDelay = time.Second

// schedule says when this sidecar next tries to take each claim. It is safe for concurrent use.
type schedule struct {
	baseDelay, maxDelay time.Duration

	mu   sync.Mutex
	next map[client.ObjectKey]attempt
}

type attempt struct {
	claim  types.UID
	number int
	due    time.Time
}

// untilDue returns the time left until the next attempt. It schedules the first one for a new claim.
func (s *schedule) untilDue(claim *corev1.PersistentVolumeClaim) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := client.ObjectKeyFromObject(claim)
	if s.next[key].claim != claim.UID {
		s.next[key] = attempt{claim: claim.UID, due: time.Now().Add(delay(s.baseDelay, s.maxDelay, 0, rand.Float64()))}
	}
	return time.Until(s.next[key].due)
}

// backOff schedules another attempt, and returns the time until then.
func (s *schedule) backOff(claim *corev1.PersistentVolumeClaim) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := client.ObjectKeyFromObject(claim)
	number := s.next[key].number + 1
	wait := max(delay(s.baseDelay, s.maxDelay, number, rand.Float64()), minRetryDelay)
	s.next[key] = attempt{claim: claim.UID, number: number, due: time.Now().Add(wait)}
	return wait
}

func (s *schedule) forget(key client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.next, key)
}

// delay doubles base with each attempt up to the limit, and subtracts jitter times base.
func delay(base, limit time.Duration, attempt int, jitter float64) time.Duration {
	doubled := limit
	if base <= limit>>attempt {
		doubled = base << attempt
	}
	return doubled - time.Duration(jitter*float64(base))
}
