package cluster

import (
	"context"
	"fmt"
	"slices"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Indexes gives each index a function of an object. An empty value is not indexed.
type Indexes[T client.Object] map[string]func(T) []string

// Store is a typed view of one of the manager's informers. Unlike the manager's
// reader it copies nothing and cannot fail, which keeps observing cheap and plain.
type Store[T client.Object] struct{ indexer toolscache.Indexer }

// NewStore must be called before the cache is started.
func NewStore[T client.Object](ctx context.Context, informers cache.Informers, example T, indexes Indexes[T]) (Store[T], error) {
	informer, err := informers.GetInformer(ctx, example, cache.BlockUntilSynced(false))
	if err != nil {
		return Store[T]{}, fmt.Errorf("watching %T: %w", example, err)
	}
	shared, ok := informer.(toolscache.SharedIndexInformer)
	if !ok {
		return Store[T]{}, fmt.Errorf("the informer of %T has no indexer", example)
	}
	indexers := toolscache.Indexers{}
	for name, index := range indexes {
		indexers[name] = func(object any) ([]string, error) {
			return slices.DeleteFunc(index(object.(T)), func(value string) bool { return value == "" }), nil
		}
	}
	return Store[T]{indexer: shared.GetIndexer()}, shared.AddIndexers(indexers)
}

// Get returns the object with a key, "name" or "namespace/name", or nil.
func (s Store[T]) Get(key string) T {
	item, _, _ := s.indexer.GetByKey(key) // An in-memory store has no errors.
	object, _ := item.(T)
	return object
}

// By returns the objects that have a value in an index.
func (s Store[T]) By(index, value string) []T {
	items, err := s.indexer.ByIndex(index, value)
	if err != nil {
		panic(err) // Only an index that was never declared.
	}
	return typed[T](items)
}

// All returns every object.
func (s Store[T]) All() []T { return typed[T](s.indexer.List()) }

func typed[T client.Object](items []any) []T {
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	return objects
}
