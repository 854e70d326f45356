package exporter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

const (
	firstRetry = time.Second
	lastRetry  = 30 * time.Second
	// shortestWatch is shorter than any watch that the API server can be asked for.
	shortestWatch = 500 * time.Millisecond
)

// source is the part of a typed client that a mirror uses.
type source[L any] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

type listObject interface {
	runtime.Object
	metav1.ListInterface
}

// mirror keeps a small record R of each object O of one resource.
//
// An informer is not used because, once synced, it reports so for ever, even after the CRD is deleted. It may also
// keep a whole list in memory before trimming it.
type mirror[O metav1.Object, R any] struct {
	resource string
	list     func(context.Context, metav1.ListOptions) (listObject, error)
	watch    cache.WatchFuncWithContext
	trim     func(O) *R
	// maxSilence is how long any request may take, a watch included.
	maxSilence time.Duration

	mu sync.Mutex
	// Records are replaced and never edited, so snapshots can share them.
	records map[types.UID]*R
	// stale says why the records cannot be trusted, and is nil if they can.
	stale error
}

func newMirror[L listObject, O metav1.Object, R any](resource string, from source[L], trim func(O) *R, maxSilence time.Duration) *mirror[O, R] {
	return &mirror[O, R]{
		resource: resource,
		list: func(ctx context.Context, options metav1.ListOptions) (listObject, error) {
			return from.List(ctx, options)
		},
		watch:      from.Watch,
		trim:       trim,
		maxSilence: maxSilence,
		stale:      fmt.Errorf("%s have not been read yet", resource),
	}
}

func (m *mirror[O, R]) err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stale
}

// snapshot clears synced if the records cannot be trusted.
func (m *mirror[O, R]) snapshot(synced *bool) []*R {
	m.mu.Lock()
	defer m.mu.Unlock()
	*synced = *synced && m.stale == nil
	return slices.Collect(maps.Values(m.records))
}

func (m *mirror[O, R]) run(ctx context.Context) {
	backoff := wait.Backoff{Duration: firstRetry, Cap: lastRetry, Factor: 2, Jitter: 0.2, Steps: int(lastRetry / firstRetry)}
	// The only possible error is the end of ctx, which is how this is meant to stop.
	_ = backoff.DelayWithReset(clock.RealClock{}, 2*lastRetry).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		err := m.follow(ctx)
		// An expired watch is routine. The list that follows shortly shows whether anything is wrong.
		if ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
			m.markStale(ctx, err)
		}
		return false, nil
	})
}

// follow lists and then watches, until that fails.
func (m *mirror[O, R]) follow(ctx context.Context) error {
	records, version, err := m.readAll(ctx)
	// The records are trusted only once a watch has opened, because a role may forbid watches, or a proxy may drop
	// them.
	trust := sync.OnceFunc(func() { m.replace(ctx, records) })
	for err == nil {
		version, err = m.watchOnce(ctx, version, trust)
	}
	return err
}

// limit bounds one request. A dead connection may cause no error, and then looks just like a quiet cluster.
func (m *mirror[O, R]) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, m.maxSilence, fmt.Errorf("the API server did not finish a request in %s", m.maxSilence))
}

func (m *mirror[O, R]) readAll(ctx context.Context) (records map[types.UID]*R, version string, err error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := m.limit(ctx)
		defer cancel()
		page, err := m.list(ctx, options)
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		version = page.GetResourceVersion()
		return page, nil
	})
	pages.PageBufferSize = 0
	records = map[types.UID]*R{}
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if object, ok := item.(O); ok {
			records[object.GetUID()] = m.trim(object)
		}
		return nil
	})
	if err != nil {
		return nil, "", err
	}
	return records, version, nil
}

// watchOnce applies the events of one watch, and returns the last resource version. It asks the API server to end
// the watch well within the limit, which shows that the server is still reachable.
func (m *mirror[O, R]) watchOnce(ctx context.Context, version string, opened func()) (string, error) {
	ctx, cancel := m.limit(ctx)
	defer cancel()
	w, err := m.watch(ctx, metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(m.maxSilence.Seconds() / 2))})
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	defer w.Stop()
	opened()
	began := time.Now()
	for event := range w.ResultChan() {
		object, ok := event.Object.(O)
		if !ok {
			return "", cmp.Or(context.Cause(ctx), apierrors.FromObject(event.Object))
		}
		version = object.GetResourceVersion()
		if event.Type != watch.Bookmark {
			m.apply(event.Type, object)
		}
	}
	// When every try is reset or times out, client-go returns a watch that has ended, and no error.
	if ctx.Err() == nil && time.Since(began) < shortestWatch {
		return "", errors.New("a watch ended as soon as it began")
	}
	return version, context.Cause(ctx)
}

func (m *mirror[O, R]) replace(ctx context.Context, records map[types.UID]*R) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stale != nil {
		klog.FromContext(ctx).Info("Following the API server", "resource", m.resource, "objects", len(records))
	}
	m.records, m.stale = records, nil
}

func (m *mirror[O, R]) apply(event watch.EventType, object O) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if event == watch.Deleted {
		delete(m.records, object.GetUID())
	} else {
		m.records[object.GetUID()] = m.trim(object)
	}
}

func (m *mirror[O, R]) markStale(ctx context.Context, cause error) {
	advice := "check that the API server can be reached"
	switch {
	case apierrors.IsNotFound(cause):
		advice = "the CRD is missing: install the volume-ledger chart"
	case apierrors.IsForbidden(cause):
		advice = "bind the chart's ClusterRole volume-ledger-exporter to this account"
	case apierrors.IsUnauthorized(cause):
		advice = "check this account's credentials"
	}
	stale := fmt.Errorf("read %s: %w; %s", m.resource, cause, advice)

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stale == nil || m.stale.Error() != stale.Error() {
		klog.FromContext(ctx).Error(stale, "Serving no ledger metrics until this is fixed")
	}
	m.records, m.stale = nil, stale
}
