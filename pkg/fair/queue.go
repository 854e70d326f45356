// Package fair keeps one namespace from using up what all of them share: the workers
// of a loop, and the rate limit for requests to the API server. The queues of client-go
// and controller-runtime order items by arrival or priority, and cannot do that.
package fair

import (
	"container/list"
	"sync"

	"k8s.io/client-go/util/workqueue"
)

// Owner says whose work an item is.
type Owner struct {
	Namespace string
	// Background work gets one in backgroundShare of the namespace's turns while that has other work.
	Background bool
}

const backgroundShare = 10

// NewQueue returns a queue for a number of workers, in which namespaces take turns.
// A busy namespace leaves a tenth of the workers free, since its items may be slow.
func NewQueue[T comparable](name string, workers int, owner func(T) Owner) workqueue.TypedInterface[T] {
	turns := &roundRobin[T]{owner: owner, free: workers, reserve: workers / 10, namespaces: map[string]*namespace[T]{}, running: map[T]*namespace[T]{}}
	return queue[T]{workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[T]{Name: name, Queue: turns}), turns}
}

type queue[T comparable] struct {
	workqueue.TypedInterface[T]
	turns *roundRobin[T]
}

// Done does not have to wake another worker, because the one that calls it goes on to call Get.
func (q queue[T]) Done(item T) {
	q.turns.done(item)
	q.TypedInterface.Done(item)
}

// roundRobin is a workqueue.Queue in which namespaces take turns.
type roundRobin[T comparable] struct {
	owner   func(T) Owner
	reserve int

	mu         sync.Mutex
	free       int
	namespaces map[string]*namespace[T]
	running    map[T]*namespace[T]
	// order has each namespace that has waiting items.
	order list.List
}

type namespace[T comparable] struct {
	name                   string
	foreground, background []T
	running, turns         int
}

func (n *namespace[T]) waiting() int { return len(n.foreground) + len(n.background) }

func (r *roundRobin[T]) Touch(T) {}

func (r *roundRobin[T]) Push(item T) {
	owner := r.owner(item)
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.namespaces[owner.Namespace]
	if n == nil {
		n = &namespace[T]{name: owner.Namespace}
		r.namespaces[n.name] = n
	}
	if n.waiting() == 0 {
		r.order.PushBack(n)
	}
	if owner.Background {
		n.background = append(n.background, item)
	} else {
		n.foreground = append(n.foreground, item)
	}
}

// Len counts only the items of the namespace whose turn it is, so that workers wait
// while no namespace may have another one.
func (r *roundRobin[T]) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if turn := r.next(); turn != nil {
		return turn.Value.(*namespace[T]).waiting()
	}
	return 0
}

func (r *roundRobin[T]) Pop() (item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.order.Remove(r.next()).(*namespace[T])
	if n.turns++; len(n.background) == 0 || len(n.foreground) > 0 && n.turns%backgroundShare != 0 {
		item, n.foreground = n.foreground[0], n.foreground[1:]
	} else {
		item, n.background = n.background[0], n.background[1:]
	}
	if n.waiting() > 0 {
		r.order.PushBack(n)
	}
	r.running[item] = n
	r.free--
	n.running++
	return item
}

// next finds the first namespace that can take a worker and still leave enough free:
// as many as it has busy, or the whole reserve if that is fewer.
func (r *roundRobin[T]) next() *list.Element {
	for turn := r.order.Front(); turn != nil && r.free > 0; turn = turn.Next() {
		if r.free > min(turn.Value.(*namespace[T]).running, r.reserve) {
			return turn
		}
	}
	return nil
}

func (r *roundRobin[T]) done(item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.running[item]
	delete(r.running, item)
	r.free++
	if n.running--; n.running+n.waiting() == 0 {
		delete(r.namespaces, n.name)
	}
}
