package oracle

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// tracker gathers the histories of one kind from a watch, from lists, and from the answers to the sidecar's
// writes. Those answers fill the gap that a restart of the API server leaves in a watch.
type tracker[T client.Object] struct {
	api   client.WithWatch
	empty client.ObjectList
	ours  func(T) bool

	mu        sync.Mutex
	histories map[types.UID]*History[T]
	order     []*History[T]
	// names has the history of the newest object of each name.
	names map[string]*History[T]
}

func newTracker[T client.Object](api client.WithWatch, empty client.ObjectList, ours func(T) bool) *tracker[T] {
	return &tracker[T]{api: api, empty: empty, ours: ours, histories: map[types.UID]*History[T]{}, names: map[string]*History[T]{}}
}

// revision orders the versions of one kind, which in a test all come from one etcd.
func revision(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return n
}

// see ignores objects of other kinds and other worlds.
func (h *tracker[T]) see(seen runtime.Object, gone bool) {
	object, ok := seen.(T)
	if !ok || !h.ours(object) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	history := h.histories[object.GetUID()]
	if history == nil {
		history = &History[T]{}
		h.histories[object.GetUID()], h.order = history, append(h.order, history)
		h.names[object.GetName()] = history
	}
	at, known := slices.BinarySearchFunc(history.Versions, revision(object.GetResourceVersion()), func(v Version[T], wanted uint64) int {
		return cmp.Compare(revision(v.Object.GetResourceVersion()), wanted)
	})
	if !known {
		// Clipping makes Insert copy, and so leaves the observations that were handed out as they are.
		history.Versions = slices.Insert(slices.Clip(history.Versions), at, Version[T]{object, time.Now()})
	}
	if gone && history.exists() {
		history.Gone = time.Now()
	}
}

// list brings the histories up to date, and returns the version to watch from.
func (h *tracker[T]) list(ctx context.Context) (string, error) {
	list := h.empty.DeepCopyObject().(client.ObjectList)
	if err := h.api.List(ctx, list); err != nil {
		return "", err
	}
	listed := map[types.UID]bool{}
	err := meta.EachListItemWithAlloc(list, func(object runtime.Object) error {
		listed[object.(T).GetUID()] = true
		h.see(object, false)
		return nil
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	for uid, history := range h.histories {
		if history.exists() && !listed[uid] && revision(history.last().GetResourceVersion()) <= revision(list.GetResourceVersion()) {
			history.Gone = time.Now()
		}
	}
	return list.GetResourceVersion(), err
}

// follow watches from a version until the context ends, and lists anew whenever the watch breaks.
func (h *tracker[T]) follow(ctx context.Context, from string) {
	for ctx.Err() == nil {
		if from != "" {
			h.watch(ctx, from)
		}
		time.Sleep(100 * time.Millisecond)
		from, _ = h.list(ctx)
	}
}

func (h *tracker[T]) watch(ctx context.Context, from string) {
	events, err := h.api.Watch(ctx, h.empty, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: from}})
	if err != nil {
		return
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if object, ok := event.Object.(T); ok {
			object.SetManagedFields(nil)
			h.see(object, event.Type == watch.Deleted)
		}
	}
}

func (h *tracker[T]) all() []History[T] {
	h.mu.Lock()
	defer h.mu.Unlock()
	histories := make([]History[T], len(h.order))
	for i, history := range h.order {
		histories[i] = *history
	}
	return histories
}

func (h *tracker[T]) latest(uid types.UID) (object T, exists bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if history := h.histories[uid]; history != nil {
		return history.last(), history.exists()
	}
	return object, false
}

func (h *tracker[T]) hasHad(name string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.names[name] != nil
}

// named is nil unless an object of that name exists.
func (h *tracker[T]) named(name string) (object T) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if history := h.names[name]; history != nil && history.exists() {
		return history.last()
	}
	return object
}
