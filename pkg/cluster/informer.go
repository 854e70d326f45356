package cluster

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// Filter trims an object in place, and reports whether it is worth caching.
type Filter func(runtime.Object) bool

// FilteredInformers returns a constructor of informers that cache only what a filter keeps.
// A transform could trim too, but only after a whole list was in memory, and it
// could not leave out the objects of other drivers.
func FilteredInformers(filter Filter) func(toolscache.ListerWatcher, runtime.Object, time.Duration, toolscache.Indexers) toolscache.SharedIndexInformer {
	return func(lw toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		source := toolscache.ToListerWatcherWithContext(lw)
		return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
				return filter.list(ctx, source)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				events, err := source.WatchWithContext(ctx, options)
				if err != nil {
					return nil, err
				}
				return filter.watch(events, overdue(options)), nil
			},
		}, example, resync, indexers)
	}
}

// list asks for the latest state, whatever the informer would settle for: a list
// of any older version is not paged, and could show a claim that is long gone.
func (filter Filter) list(ctx context.Context, source toolscache.ListerWithContext) (runtime.Object, error) {
	kept := &metainternal.List{}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := source.ListWithContext(ctx, options)
		if err != nil {
			return nil, err
		}
		// Items of their own let the rest of the page be collected.
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			if filter(item) {
				kept.Items = append(kept.Items, item)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		list, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		kept.ResourceVersion = list.GetResourceVersion()
		if options.Continue = list.GetContinue(); options.Continue == "" {
			return kept, nil
		}
	}
}

// overdue fires a minute after the API server should have ended a watch. An informer
// has no deadline of its own, and would wait for ever on a watch that a proxy swallows.
func overdue(options metav1.ListOptions) <-chan time.Time {
	if options.TimeoutSeconds == nil {
		return nil
	}
	return time.After(time.Duration(*options.TimeoutSeconds)*time.Second + time.Minute)
}

// watch is watch.Filter, but for the goroutine that one leaks when it is stopped
// before it has passed on an event.
func (filter Filter) watch(source watch.Interface, overdue <-chan time.Time) watch.Interface {
	events := make(chan watch.Event)
	filtered := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer source.Stop()
		for {
			var event watch.Event
			var ok bool
			select {
			case <-filtered.StopChan():
				return
			case <-overdue:
				return
			case event, ok = <-source.ResultChan():
				if !ok {
					return
				}
			}
			if event.Type != watch.Bookmark && event.Type != watch.Error && !filter(event.Object) {
				if event.Type == watch.Added {
					continue
				}
				event.Type = watch.Deleted // It may have been worth caching until now.
			}
			select {
			case <-filtered.StopChan():
				return
			case events <- event:
			}
		}
	}()
	return filtered
}
