package controller

import "sync"

// Map is a typed map that is safe for concurrent use. Its zero value is empty.
type Map[K comparable, V any] struct{ entries sync.Map }

// Get returns the value of a key, if it has one.
func (m *Map[K, V]) Get(key K) (V, bool) {
	entry, _ := m.entries.Load(key)
	value, ok := entry.(V)
	return value, ok
}

// Set gives a key a value.
func (m *Map[K, V]) Set(key K, value V) { m.entries.Store(key, value) }

// Delete removes a key.
func (m *Map[K, V]) Delete(key K) { m.entries.Delete(key) }
