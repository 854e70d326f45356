package fair

import (
	"context"

	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/keymutex"
)

type callerKey struct{}

// As names the caller of the requests that are made with a context.
func As(ctx context.Context, caller string) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// line is a wait in which only one request of each caller stands, however many it has.
type line struct{ callers keymutex.KeyMutex }

// newLine has so many locks that two busy callers seldom share one, and with it a turn.
func newLine() line { return line{keymutex.NewHashed(1024)} }

func (l line) stand(ctx context.Context, wait func(context.Context) error) error {
	caller, _ := ctx.Value(callerKey{}).(string)
	l.callers.LockKey(caller)
	defer func() { _ = l.callers.UnlockKey(caller) }() // It cannot fail.
	return wait(ctx)
}

// Limiter returns a rate limiter at which callers take turns.
func Limiter(inner flowcontrol.RateLimiter) flowcontrol.RateLimiter { return limiter{inner, newLine()} }

type limiter struct {
	flowcontrol.RateLimiter
	line line
}

func (l limiter) Wait(ctx context.Context) error { return l.line.stand(ctx, l.RateLimiter.Wait) }
