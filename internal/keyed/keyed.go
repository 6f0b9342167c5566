// Package keyed keeps a value for each key, such as what a controller remembers of an object.
package keyed

import "sync"

// Map is safe for concurrent use, and its zero value is ready. It does not guard the values.
type Map[K comparable, V any] struct{ values sync.Map }

// At returns the value of a key, which starts as zero.
func (m *Map[K, V]) At(key K) *V {
	value, found := m.values.Load(key)
	if !found {
		value, _ = m.values.LoadOrStore(key, new(V))
	}
	return value.(*V) //nolint:forcetypeassert // Nothing else is stored.
}

// Delete forgets a key.
func (m *Map[K, V]) Delete(key K) { m.values.Delete(key) }
