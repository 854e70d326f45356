package fair

import (
	"context"

	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/keymutex"
)

// locks is so many that two busy callers seldom share one, and with it a turn.
const locks = 1024

type callerKey struct{}

// As names the caller of the requests that are made with a context.
func As(ctx context.Context, caller string) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// Limiter returns a rate limiter at which callers take turns: only one request of
// each stands in line, however many it has.
func Limiter(limiter flowcontrol.RateLimiter) flowcontrol.RateLimiter {
	return turnstile{limiter, keymutex.NewHashed(locks)}
}

type turnstile struct {
	flowcontrol.RateLimiter
	callers keymutex.KeyMutex
}

func (t turnstile) Wait(ctx context.Context) error {
	caller, _ := ctx.Value(callerKey{}).(string)
	t.callers.LockKey(caller)
	defer func() { _ = t.callers.UnlockKey(caller) }() // It cannot fail.
	return t.RateLimiter.Wait(ctx)
}
