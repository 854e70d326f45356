// Package fair keeps one namespace from using up what all of them share: the workers
// of a loop, and the budget of requests to the API server.
package fair

import (
	"container/list"
	"sync"

	"k8s.io/client-go/util/workqueue"
)

// Owner says for whom an item is worked on.
type Owner struct {
	Namespace string
	// Background work gets one in backgroundShare of the namespace's turns while that has other work.
	Background bool
}

const backgroundShare = 10

// NewQueue returns a queue for a number of workers, in which namespaces take turns.
// A busy namespace leaves a tenth of the workers free, since its items may be slow.
func NewQueue[T comparable](name string, workers int, owner func(T) Owner) workqueue.TypedInterface[T] {
	turns := &turns[T]{owner: owner, free: workers, reserve: workers / 10, namespaces: map[string]*namespace[T]{}, running: map[T]*namespace[T]{}}
	return queue[T]{workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[T]{Name: name, Queue: turns}), turns}
}

type queue[T comparable] struct {
	workqueue.TypedInterface[T]
	turns *turns[T]
}

// Done need wake nobody for the worker that it frees, since that asks for the next item itself.
func (q queue[T]) Done(item T) {
	q.turns.done(item)
	q.TypedInterface.Done(item)
}

// turns is the order of a work queue.
type turns[T comparable] struct {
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

func (t *turns[T]) Touch(T) {}

func (t *turns[T]) Push(item T) {
	owner := t.owner(item)
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.namespaces[owner.Namespace]
	if n == nil {
		n = &namespace[T]{name: owner.Namespace}
		t.namespaces[n.name] = n
	}
	if n.waiting() == 0 {
		t.order.PushBack(n)
	}
	if owner.Background {
		n.background = append(n.background, item)
	} else {
		n.foreground = append(n.foreground, item)
	}
}

// Len counts only the items of the namespace whose turn it is, so that workers wait while it is nobody's.
func (t *turns[T]) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if turn := t.next(); turn != nil {
		return turn.Value.(*namespace[T]).waiting()
	}
	return 0
}

func (t *turns[T]) Pop() (item T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.order.Remove(t.next()).(*namespace[T])
	if n.turns++; len(n.background) == 0 || len(n.foreground) > 0 && n.turns%backgroundShare != 0 {
		item, n.foreground = n.foreground[0], n.foreground[1:]
	} else {
		item, n.background = n.background[0], n.background[1:]
	}
	if n.waiting() > 0 {
		t.order.PushBack(n)
	}
	t.running[item] = n
	t.free--
	n.running++
	return item
}

// next finds the first namespace that would leave as many workers free as it has
// busy, or else the whole reserve.
func (t *turns[T]) next() *list.Element {
	for turn := t.order.Front(); turn != nil && t.free > 0; turn = turn.Next() {
		if t.free > min(turn.Value.(*namespace[T]).running, t.reserve) {
			return turn
		}
	}
	return nil
}

func (t *turns[T]) done(item T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.running[item]
	delete(t.running, item)
	t.free++
	if n.running--; n.running+n.waiting() == 0 {
		delete(t.namespaces, n.name)
	}
}
