package plugin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

const (
	pollInterval     = 250 * time.Millisecond
	reminderInterval = 10 * time.Second
	// maxGets is the most open orders that are read one by one. For more, a round is one listing.
	maxGets = 10
)

// sighting is the last state in which an intent was seen.
type sighting struct {
	*intent
	gone bool
	// deletion is the only proof that the volume went with the intent.
	deletion *ledgerv1.VolumeDeletion
}

// reader returns the intent of a name, or nil if there is none.
type reader func(name string) (*intent, error)

// readerFor serves one round of looks at some number of intents.
func (c *cluster) readerFor(ctx context.Context, intents int) reader {
	if intents <= maxGets {
		return func(name string) (*intent, error) {
			in, err := c.intents.Get(ctx, name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) {
				return nil, nil
			}
			return in, err
		}
	}
	all, err := listAll[*intent](ctx, "intents", c.intents.List)
	byName := make(map[string]*intent, len(all))
	for _, in := range all {
		byName[in.Name] = in
	}
	return func(name string) (*intent, error) { return byName[name], err }
}

func (c *cluster) sight(ctx context.Context, read reader, last *intent) (sighting, error) {
	fresh, err := read(last.Name)
	if err != nil {
		return sighting{}, err
	}
	if fresh != nil && fresh.UID == last.UID {
		return sighting{intent: fresh}, nil
	}
	deletion, err := c.deletions.Get(ctx, string(last.UID), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		deletion, err = nil, nil
	}
	return sighting{intent: last, gone: true, deletion: deletion}, err
}

// verdict is a judgement of an order. With no result, the message is progress.
type verdict struct {
	result  result
	message string
}

// openOrder is an order that was written and has no verdict yet.
type openOrder struct {
	item
	written, latest *intent
	progress        string
}

// carryOut writes every step, and then waits for the orders among them.
func carryOut(ctx context.Context, c *cluster, items []item, timeout time.Duration, log *outcomes) {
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
		case timeout == 0:
			log.add(i.outcome(resultOrdered, "the order is on the intent; `explain` shows what comes of it"))
		default:
			open = append(open, &openOrder{item: i, written: written, latest: written})
		}
	}

	if len(open) > 0 {
		say(log.out, "Gave %s; waiting up to %s for the sidecar.", count(len(open), "order"), timeout)
		succeeded = append(succeeded, await(ctx, c, open, timeout, log)...)
	}
	for _, i := range succeeded {
		log.add(finish(ctx, c, i, timeout))
	}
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
func await(ctx context.Context, c *cluster, open []*openOrder, timeout time.Duration, log *outcomes) (unfinished []item) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reminder := time.Tick(reminderInterval)
	ended := func(read reader, o *openOrder) bool {
		v := o.poll(ctx, c, read)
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
	for ctx.Err() == nil {
		began := time.Now()
		read := c.readerFor(ctx, len(open))
		// Listing a large ledger without a rest would slow the sidecar that is being waited for.
		rest := max(pollInterval, time.Since(began))
		if open = slices.DeleteFunc(open, func(o *openOrder) bool { return ended(read, o) }); len(open) == 0 {
			break
		}
		select {
		case <-reminder:
			say(log.out, "Still waiting for %s. Ctrl-C stops the wait, not the orders.", count(len(open), "order"))
		case <-time.After(rest):
		case <-ctx.Done():
		}
	}
	for _, o := range open {
		log.add(o.outcome(resultUnfinished, "stopped waiting; "+o.leftOpen()))
	}
	return unfinished
}

// poll deals with the ends that all orders have in common.
func (o *openOrder) poll(ctx context.Context, c *cluster, read reader) verdict {
	seen, err := c.sight(ctx, read, o.latest)
	if apierrors.IsForbidden(err) {
		return verdict{resultUnfinished, "the order is given, but you may not read what comes of it: " + err.Error()}
	} else if err != nil {
		return verdict{} // The next poll may get through.
	}
	o.latest = seen.intent
	given, present, refused := o.written.Spec.Order, seen.Spec.Order, seen.Status.RefusedOrder
	if refused != nil && refused.IssuedAt.Equal(&given.IssuedAt) {
		if held := seen.Spec.HeldAs; held == ledgerv1.ReasonDeletionUnconfirmed {
			return verdict{resultFailed, fmt.Sprintf("it is held as %s; run `delete %s --secret NAMESPACE/NAME`, or look for %s on the backend and then `forget %[2]s`. "+
				"The sidecar says: %[4]s", held, seen.Name, seen.Spec.VolumeHandle, refused.Message)}
		}
		return verdict{resultFailed, "the sidecar refused: " + refused.Message}
	}
	if v := o.judge(o.written, seen); v.result != "" || present == nil || present.IssuedAt.Equal(&given.IssuedAt) {
		return v
	}
	return verdict{resultFailed, fmt.Sprintf("a %s order has replaced this one", present.Action)}
}

func (o *openOrder) leftOpen() string {
	seen, state := o.latest, "the sidecar has not finished"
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
		return state + ". The order stays on the intent; run this command again to see it through"
	default:
		return state + ". The order stays on the intent and will still be carried out"
	}
}

// progress tells of a try that failed after the order was written. Counting avoids comparing two machines' clocks.
func progress(written *intent, seen sighting) verdict {
	was, is := written.Status.LastError, seen.Status.LastError
	if is != nil && (was == nil || seen.Status.Attempts != written.Status.Attempts || !is.Time.Equal(&was.Time)) {
		return verdict{message: describeFailure(is) + "; the sidecar keeps trying"}
	}
	return verdict{}
}

func describeFailure(f *ledgerv1.Failure) string {
	if f.Code == "" {
		return fmt.Sprintf("%s failed: %s", f.Operation, f.Message)
	}
	return fmt.Sprintf("%s failed with %s: %s", f.Operation, f.Code, strings.TrimPrefix(f.Message, "rpc error: code = "+f.Code+" desc = "))
}
