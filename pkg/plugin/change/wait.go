package change

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

const (
	pollInterval     = 250 * time.Millisecond
	reminderInterval = 10 * time.Second
	// maxGets is the largest number of open orders that are polled one by one. With more, each round lists all intents.
	maxGets = 10
)

// observation is the last known state of an intent that has an order.
type observation struct {
	*standing.Intent
	gone bool
	// deletion is the only proof that the volume was deleted along with the intent.
	deletion *ledgerv1.VolumeDeletion
}

// reader returns the intent of a name, or nil if there is none.
type reader func(name string) (*standing.Intent, error)

// readerFor returns a reader for one round of polling that many intents.
func readerFor(ctx context.Context, c *volumes.Client, intents int) reader {
	if intents <= maxGets {
		return func(name string) (*standing.Intent, error) {
			in, err := c.Intents.Get(ctx, name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) {
				return nil, nil
			}
			return in, err
		}
	}
	all, err := volumes.ListAll[*standing.Intent](ctx, "intents", c.Intents.List)
	byName := make(map[string]*standing.Intent, len(all))
	for _, in := range all {
		byName[in.Name] = in
	}
	return func(name string) (*standing.Intent, error) { return byName[name], err }
}

func observe(ctx context.Context, c *volumes.Client, read reader, last *standing.Intent) (observation, error) {
	fresh, err := read(last.Name)
	if err != nil {
		return observation{}, err
	}
	if fresh != nil && fresh.UID == last.UID {
		return observation{Intent: fresh}, nil
	}
	deletion, err := c.Deletions.Get(ctx, string(last.UID), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		deletion, err = nil, nil
	}
	return observation{Intent: last, gone: true, deletion: deletion}, err
}

// orderStatus says how an order has ended. While it is still open, result is empty and message may report progress.
type orderStatus struct {
	result  result
	message string
}

// openOrder is an order that was written and has not ended yet.
type openOrder struct {
	item
	written, latest *standing.Intent
	progress        string
}

// execute writes every step, and then waits for the sidecar to carry out those that are orders.
func execute(ctx context.Context, c *volumes.Client, items []item, timeout time.Duration, log *outcomes) {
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
		case i.status == nil:
			log.add(i.outcome(resultDone, i.done))
		case timeout == 0:
			log.add(i.outcome(resultOrdered, "the order is on the intent; `explain` shows what comes of it"))
		default:
			open = append(open, &openOrder{item: i, written: written, latest: written})
		}
	}

	if len(open) > 0 {
		output.Linef(log.out, "Gave %s; waiting up to %s for the sidecar.", output.Count(len(open), "order"), timeout)
		succeeded = append(succeeded, waitForOrders(ctx, c, open, timeout, log)...)
	}
	for _, i := range succeeded {
		log.add(finish(ctx, c, i, timeout))
	}
}

func finish(ctx context.Context, c *volumes.Client, i item, timeout time.Duration) outcome {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	message, err := i.finish(ctx, c)
	if err != nil {
		return i.outcome(resultFailed, err.Error())
	}
	return i.outcome(resultDone, message)
}

// waitForOrders reports each order as it ends. It returns the items whose order succeeded and whose finish is still to
// be called.
func waitForOrders(ctx context.Context, c *volumes.Client, open []*openOrder, timeout time.Duration, log *outcomes) (unfinished []item) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reminder := time.Tick(reminderInterval)
	ended := func(read reader, o *openOrder) bool {
		current := o.poll(ctx, c, read)
		switch {
		case current.result == resultDone && o.finish != nil:
			unfinished = append(unfinished, o.item)
		case current.result != "":
			log.add(o.outcome(current.result, current.message))
		case current.message != o.progress && current.message != "":
			o.progress = current.message
			output.Linef(log.out, "%s: %s", o.Name, current.message)
		}
		return current.result != ""
	}
	for ctx.Err() == nil {
		began := time.Now()
		read := readerFor(ctx, c, len(open))
		// Listing a large ledger without a break would slow down the sidecar that is being waited for.
		rest := max(pollInterval, time.Since(began))
		open = slices.DeleteFunc(open, func(o *openOrder) bool { return ended(read, o) })
		if len(open) == 0 {
			break
		}
		select {
		case <-reminder:
			output.Linef(log.out, "Still waiting for %s. Ctrl-C stops the wait, not the orders.", output.Count(len(open), "order"))
		case <-time.After(rest):
		case <-ctx.Done():
		}
	}
	for _, o := range open {
		log.add(o.outcome(resultUnfinished, "stopped waiting; "+o.describeUnfinished()))
	}
	return unfinished
}

// poll reads the intent once. It handles the ways in which any order can end, and leaves the others to the step.
func (o *openOrder) poll(ctx context.Context, c *volumes.Client, read reader) orderStatus {
	seen, err := observe(ctx, c, read, o.latest)
	if apierrors.IsForbidden(err) {
		return orderStatus{resultUnfinished, "the order is given, but you may not read what comes of it: " + err.Error()}
	} else if err != nil {
		return orderStatus{} // The next poll may succeed.
	}
	o.latest = seen.Intent
	given, present, refused := o.written.Spec.Order, seen.Spec.Order, seen.Status.RefusedOrder
	if refused != nil && refused.IssuedAt.Equal(&given.IssuedAt) {
		if held := seen.Spec.HeldAs; held == ledgerv1.ReasonDeletionUnconfirmed {
			return orderStatus{resultFailed, fmt.Sprintf("it is held as %s; run `delete %s --secret NAMESPACE/NAME`, or look for %s on the backend and then `forget %[2]s`. "+
				"The sidecar says: %[4]s", held, seen.Name, seen.Spec.VolumeHandle, refused.Message)}
		}
		return orderStatus{resultFailed, "the sidecar refused: " + refused.Message}
	}
	if current := o.status(o.written, seen); current.result != "" || present == nil || present.IssuedAt.Equal(&given.IssuedAt) {
		return current
	}
	return orderStatus{resultFailed, fmt.Sprintf("a %s order has replaced this one", present.Action)}
}

func (o *openOrder) describeUnfinished() string {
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
	case seen.Spec.Order.Action == ledgerv1.ActionDelete && !standing.StageOf(seen).Deleting():
		return state + ". The order stays on the intent and will still be carried out, unless `hold` withdraws it"
	case o.finish != nil:
		return state + ". The order stays on the intent; run this command again to finish"
	default:
		return state + ". The order stays on the intent and will still be carried out"
	}
}

// latestFailure reports an attempt that failed after the order was written. It compares the number of attempts, because
// the clocks of the operator and the sidecar may differ.
func latestFailure(written *standing.Intent, seen observation) orderStatus {
	was, is := written.Status.LastError, seen.Status.LastError
	if is != nil && (was == nil || seen.Status.Attempts != written.Status.Attempts || !is.Time.Equal(&was.Time)) {
		return orderStatus{message: volumes.DescribeFailure(is) + "; the sidecar keeps trying"}
	}
	return orderStatus{}
}
