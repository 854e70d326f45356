package fair

import (
	"context"

	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/keymutex"
)

type callerKey struct{}

// WithCaller returns a context whose requests count as those of the named caller.
func WithCaller(ctx context.Context, caller string) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// callerLocks lets only one request of each caller wait at a time. A caller with many
// requests therefore cannot push another's to the back.
type callerLocks struct{ callers keymutex.KeyMutex }

// newCallerLocks makes enough locks that two busy callers seldom hash to the same one.
func newCallerLocks() callerLocks { return callerLocks{keymutex.NewHashed(1024)} }

func (l callerLocks) do(ctx context.Context, wait func(context.Context) error) error {
	caller, _ := ctx.Value(callerKey{}).(string)
	l.callers.LockKey(caller)
	defer func() { _ = l.callers.UnlockKey(caller) }() // It cannot fail.
	return wait(ctx)
}

// Limiter returns a rate limiter at which callers take turns.
func Limiter(inner flowcontrol.RateLimiter) flowcontrol.RateLimiter {
	return limiter{inner, newCallerLocks()}
}

type limiter struct {
	flowcontrol.RateLimiter
	locks callerLocks
}

func (l limiter) Wait(ctx context.Context) error { return l.locks.do(ctx, l.RateLimiter.Wait) }
