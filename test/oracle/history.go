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

// history gathers the lives of one kind from a watch, from lists, and from the answers to the sidecar's
// writes. Those answers fill the gap that a restart of the API server leaves in a watch.
type history[T client.Object] struct {
	api   client.WithWatch
	empty client.ObjectList
	ours  func(T) bool

	mu    sync.Mutex
	lives map[types.UID]*Life[T]
	order []*Life[T]
	// names has the life that was the last to be seen for the first time.
	names map[string]*Life[T]
}

func newHistory[T client.Object](api client.WithWatch, empty client.ObjectList, ours func(T) bool) *history[T] {
	return &history[T]{api: api, empty: empty, ours: ours, lives: map[types.UID]*Life[T]{}, names: map[string]*Life[T]{}}
}

// revision orders the versions of one kind, which in a test all come from one etcd.
func revision(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return n
}

// see ignores objects of other kinds and other worlds.
func (h *history[T]) see(seen runtime.Object, gone bool) {
	object, ok := seen.(T)
	if !ok || !h.ours(object) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	life := h.lives[object.GetUID()]
	if life == nil {
		life = &Life[T]{}
		h.lives[object.GetUID()], h.order = life, append(h.order, life)
		h.names[object.GetName()] = life
	}
	at, known := slices.BinarySearchFunc(life.Versions, revision(object.GetResourceVersion()), func(v Version[T], wanted uint64) int {
		return cmp.Compare(revision(v.Object.GetResourceVersion()), wanted)
	})
	if !known {
		// Clipping makes Insert copy, and so leaves evidence that was handed out as it is.
		life.Versions = slices.Insert(slices.Clip(life.Versions), at, Version[T]{object, time.Now()})
	}
	if gone && life.exists() {
		life.Gone = time.Now()
	}
}

// list brings the history up to the present, and returns the version to watch from.
func (h *history[T]) list(ctx context.Context) (string, error) {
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
	for uid, life := range h.lives {
		if life.exists() && !listed[uid] && revision(life.last().GetResourceVersion()) <= revision(list.GetResourceVersion()) {
			life.Gone = time.Now()
		}
	}
	return list.GetResourceVersion(), err
}

// follow watches from a version until the context ends, and lists anew whenever the watch breaks.
func (h *history[T]) follow(ctx context.Context, from string) {
	for ctx.Err() == nil {
		if from != "" {
			h.watch(ctx, from)
		}
		time.Sleep(100 * time.Millisecond)
		from, _ = h.list(ctx)
	}
}

func (h *history[T]) watch(ctx context.Context, from string) {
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

func (h *history[T]) all() []Life[T] {
	h.mu.Lock()
	defer h.mu.Unlock()
	lives := make([]Life[T], len(h.order))
	for i, life := range h.order {
		lives[i] = *life
	}
	return lives
}

func (h *history[T]) latest(uid types.UID) (object T, exists bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if life := h.lives[uid]; life != nil {
		return life.last(), life.exists()
	}
	return object, false
}

func (h *history[T]) hasHad(name string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.names[name] != nil
}

// named is nil unless an object of that name exists.
func (h *history[T]) named(name string) (object T) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if life := h.names[name]; life != nil && life.exists() {
		return life.last()
	}
	return object
}
