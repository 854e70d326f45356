package plugin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

const reminderInterval = 10 * time.Second

// sighting is the latest state of an intent. It is watched, not polled, because
// only the last state of a deleted intent says whether its volume went with it.
type sighting struct {
	*intent
	gone bool
}

// verdict is a judgement of an order. With no result, the message is progress.
type verdict struct {
	result  result
	message string
}

// lookout keeps the latest sighting of some intents.
type lookout struct {
	// news has a value when a sighting is new, and is closed when the watch ends.
	news chan struct{}

	mu     sync.Mutex
	latest map[types.UID]sighting
}

func (c *cluster) watchIntents(ctx context.Context, items []item) (*lookout, error) {
	start, err := c.intents.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, fmt.Errorf("list intents: %w", err)
	}
	// The retrying watcher would hide a lack of rights until the orders were out.
	probe, err := c.intents.Watch(ctx, metav1.ListOptions{ResourceVersion: start.ResourceVersion})
	if err != nil {
		return nil, fmt.Errorf("watch intents, which --timeout=0 does without: %w", err)
	}
	probe.Stop()
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, start.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: c.intents.Watch})
	if err != nil {
		return nil, fmt.Errorf("watch intents: %w", err)
	}
	l := &lookout{news: make(chan struct{}, 1), latest: map[types.UID]sighting{}}
	for _, i := range items {
		l.latest[i.UID] = sighting{intent: i.intent}
	}
	go l.follow(watcher)
	return l, nil
}

func (l *lookout) follow(watcher watch.Interface) {
	defer close(l.news)
	for event := range watcher.ResultChan() {
		in, ok := event.Object.(*intent)
		if !ok {
			continue
		}
		l.mu.Lock()
		if _, wanted := l.latest[in.UID]; wanted {
			l.latest[in.UID] = sighting{in, event.Type == watch.Deleted}
		}
		l.mu.Unlock()
		select {
		case l.news <- struct{}{}:
		default:
		}
	}
}

// since returns the latest sighting that is no older than the write.
func (l *lookout) since(written *intent) sighting {
	l.mu.Lock()
	defer l.mu.Unlock()
	if seen := l.latest[written.UID]; seen.Generation >= written.Generation {
		return seen
	}
	return sighting{intent: written}
}

// openOrder is an order that was written and has no verdict yet.
type openOrder struct {
	item
	written  *intent
	progress string
}

// carryOut writes every step, and then waits for the orders among them.
func carryOut(ctx context.Context, c *cluster, items []item, timeout time.Duration, log *outcomes) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var watching *lookout
	if timeout > 0 {
		var err error
		if watching, err = c.watchIntents(ctx, items); err != nil {
			return err
		}
	}

	var open []*openOrder
	var succeeded []item
	for _, i := range items {
		if ctx.Err() != nil {
			log.add(i.outcome(resultFailed, "interrupted before it was changed"))
			continue
		}
		if i.write == nil {
			succeeded = append(succeeded, i)
			continue
		}
		switch written, err := i.write(ctx, c); {
		case err != nil:
			log.add(i.outcome(resultFailed, err.Error()))
		case i.judge == nil:
			log.add(i.outcome(resultDone, i.done))
		case watching == nil:
			log.add(i.outcome(resultOrdered, "the order is on the intent; `explain` shows what comes of it"))
		default:
			open = append(open, &openOrder{item: i, written: written})
		}
	}

	if len(open) > 0 {
		say(log.out, "Gave %s; waiting up to %s for the sidecar.", count(len(open), "order"), timeout)
		succeeded = append(succeeded, await(ctx, watching, open, timeout, log)...)
	}
	for _, i := range succeeded {
		log.add(finish(ctx, c, i, timeout))
	}
	return nil
}

func finish(ctx context.Context, c *cluster, i item, timeout time.Duration) outcome {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	message, err := i.finish(ctx, c)
	if err != nil {
		return i.outcome(resultFailed, err.Error())
	}
	return i.outcome(resultDone, message)
}

// await reports each order as it ends, and returns those that succeeded and have more to do.
func await(ctx context.Context, watching *lookout, open []*openOrder, timeout time.Duration, log *outcomes) (unfinished []item) {
	deadline, reminder := time.After(timeout), time.Tick(reminderInterval)
	ended := func(o *openOrder) bool {
		v := judge(o, watching.since(o.written))
		switch {
		case v.result == resultDone && o.finish != nil:
			unfinished = append(unfinished, o.item)
		case v.result != "":
			log.add(o.outcome(v.result, v.message))
		case v.message != o.progress && v.message != "":
			o.progress = v.message
			say(log.out, "%s: %s", o.Name, v.message)
		}
		return v.result != ""
	}
	for stop := ""; ; {
		if open = slices.DeleteFunc(open, ended); len(open) == 0 {
			return unfinished
		}
		if stop != "" {
			for _, o := range open {
				log.add(o.outcome(resultUnfinished, stop+"; "+leftOpen(o, watching.since(o.written))))
			}
			return unfinished
		}
		select {
		case _, alive := <-watching.news:
			if !alive {
				stop = "stopped waiting"
			}
		case <-ctx.Done():
			stop = "stopped waiting"
		case <-deadline:
			stop = "waited " + timeout.String()
		case <-reminder:
			say(log.out, "Still waiting for %s. Ctrl-C stops the wait, not the orders.", count(len(open), "order"))
		}
	}
}

// judge deals with the ends that all orders have in common.
func judge(o *openOrder, seen sighting) verdict {
	given, standing, refused := o.written.Spec.Order, seen.Spec.Order, seen.Status.RefusedOrder
	if refused != nil && refused.IssuedAt.Equal(&given.IssuedAt) {
		return verdict{resultFailed, "the sidecar refused: " + refused.Message}
	}
	if v := o.judge(o.written, seen); v.result != "" || standing == nil || standing.IssuedAt.Equal(&given.IssuedAt) {
		return v
	}
	return verdict{resultFailed, fmt.Sprintf("a %s order has replaced this one", standing.Action)}
}

func leftOpen(o *openOrder, seen sighting) string {
	state := "the sidecar has not finished"
	if seen.ResourceVersion == o.written.ResourceVersion {
		state = "no sidecar has answered, and `doctor` may say why"
		if node := o.Spec.Node; node != "" {
			state = fmt.Sprintf("no sidecar has answered, and only the one on node %s can", node)
		}
	} else if o.progress != "" {
		state = o.progress
	}
	switch {
	case seen.Spec.Order == nil:
		return state + ". The order is no longer on the intent; see `explain`"
	case seen.Spec.Order.Action == ledgerv1.ActionDelete && !seen.Spec.Discarded:
		return state + ". The order stays on the intent and will still be carried out, unless `hold` withdraws it"
	case o.finish != nil:
		return state + ". The order stays on the intent; run this command again to get the claim"
	default:
		return state + ". The order stays on the intent and will still be carried out"
	}
}

// newFailure is a try that failed after the order was written. Counting avoids comparing two machines' clocks.
func newFailure(written *intent, seen sighting) *ledgerv1.Failure {
	was, is := written.Status.LastError, seen.Status.LastError
	if is != nil && (was == nil || seen.Status.Attempts != written.Status.Attempts || !is.Time.Equal(&was.Time)) {
		return is
	}
	return nil
}

func describeFailure(f *ledgerv1.Failure) string {
	if f.Code == "" {
		return fmt.Sprintf("%s failed: %s", f.Operation, f.Message)
	}
	return fmt.Sprintf("%s failed with %s: %s", f.Operation, f.Code, strings.TrimPrefix(f.Message, "rpc error: code = "+f.Code+" desc = "))
}
