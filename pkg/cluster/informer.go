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

// Sieve trims an object in place, and reports whether it is worth caching.
type Sieve func(runtime.Object) bool

// Sieved returns a constructor of informers that hold only what a sieve keeps.
// A transform could trim too, but only after a whole list was in memory, and it
// could not leave out the objects of other drivers.
func Sieved(sieve Sieve) func(toolscache.ListerWatcher, runtime.Object, time.Duration, toolscache.Indexers) toolscache.SharedIndexInformer {
	return func(lw toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		source := toolscache.ToListerWatcherWithContext(lw)
		return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
				return sieve.list(ctx, source)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				events, err := source.WatchWithContext(ctx, options)
				if err != nil {
					return nil, err
				}
				return sieve.watch(events, overdue(options)), nil
			},
		}, example, resync, indexers)
	}
}

// list asks for the latest state, whatever the informer would settle for: a list
// of any older version is not paged, and could show a claim that is long gone.
func (sieve Sieve) list(ctx context.Context, source toolscache.ListerWithContext) (runtime.Object, error) {
	kept := &metainternal.List{}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := source.ListWithContext(ctx, options)
		if err != nil {
			return nil, err
		}
		// Items of their own let the rest of the page be collected.
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			if sieve(item) {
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
// with an event in hand.
func (sieve Sieve) watch(source watch.Interface, overdue <-chan time.Time) watch.Interface {
	events := make(chan watch.Event)
	sieved := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer source.Stop()
		for {
			var event watch.Event
			var ok bool
			select {
			case <-sieved.StopChan():
				return
			case <-overdue:
				return
			case event, ok = <-source.ResultChan():
				if !ok {
					return
				}
			}
			if event.Type != watch.Bookmark && event.Type != watch.Error && !sieve(event.Object) {
				if event.Type == watch.Added {
					continue
				}
				event.Type = watch.Deleted // It may have been worth caching until now.
			}
			select {
			case <-sieved.StopChan():
				return
			case events <- event:
			}
		}
	}()
	return sieved
}
