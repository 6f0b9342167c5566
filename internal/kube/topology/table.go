package topology

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"
)

type indexName int

const (
	byService indexName = iota
	byPod
	bySelector
	bySelectorKeys
	byWaiting
	byDraining
	byRedirect
)

// indexers give the terms under which each index of a table files an object.
type indexers[T any] map[indexName]func(*T) []string

// only files the objects that pass a test under the empty term, and the others under none.
func only[T any](test func(*T) bool) func(*T) []string {
	return func(object *T) []string {
		if test(object) {
			return []string{""}
		}
		return nil
	}
}

type indexKey struct {
	index     indexName
	namespace string
}

// Table has the objects of one kind. Lists are sorted by namespace and name.
type Table[T any] struct {
	indexers indexers[T]

	mu      sync.RWMutex
	objects map[string]map[string]*T
	// terms has lists, sorted by name: a map for each term would take five times the memory.
	terms    map[indexKey]map[string][]*T
	watchers []func(before, after *T)
	// versions has, for each namespace, the count of changes as of its last one.
	changes  uint64
	versions map[string]uint64
}

func newTable[T any](indexers indexers[T]) *Table[T] {
	return &Table[T]{indexers: indexers, objects: map[string]map[string]*T{}, terms: map[indexKey]map[string][]*T{}, versions: map[string]uint64{}}
}

// MetaOf returns what every object has. It takes any type that a Store has a table of.
func MetaOf[T any](object *T) *Meta { return any(object).(interface{ meta() *Meta }).meta() } //nolint:forcetypeassert // see above

// Get returns an object, or nil. The namespace of a cluster-scoped kind is "".
func (t *Table[T]) Get(namespace, name string) *T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.objects[namespace][name]
}

// In returns the objects of one namespace.
func (t *Table[T]) In(namespace string) []*T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return sorted(slices.Collect(maps.Values(t.objects[namespace])))
}

// All returns every object.
func (t *Table[T]) All() (all []*T) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, objects := range t.objects {
		all = slices.AppendSeq(all, maps.Values(objects))
	}
	return sorted(all)
}

// Watch has changed called after each later change that podgate can see, with nil for an object
// that did not exist or no longer does. It runs on the goroutine that feeds the table, with no
// lock taken, and must be quick.
func (t *Table[T]) Watch(changed func(before, after *T)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watchers = append(t.watchers, changed)
}

// Put adds or replaces an object. One goroutine at a time may feed a table.
func (t *Table[T]) Put(object *T) { t.swap(MetaOf(object).Key(), object) }

// Remove deletes an object, if it is there.
func (t *Table[T]) Remove(key Key) { t.swap(key, nil) }

// Replace makes the table have these objects and no others.
func (t *Table[T]) Replace(objects []*T) {
	listed := make(map[Key]bool, len(objects))
	for _, object := range objects {
		listed[MetaOf(object).Key()] = true
		t.Put(object)
	}
	for _, object := range t.All() {
		if key := MetaOf(object).Key(); !listed[key] {
			t.Remove(key)
		}
	}
}

// Matches reports whether the table has these very versions of these objects, and no others.
func (t *Table[T]) Matches(objects []*T) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	size := 0
	for _, inNamespace := range t.objects {
		size += len(inNamespace)
	}
	return size == len(objects) && !slices.ContainsFunc(objects, func(object *T) bool {
		m := MetaOf(object)
		stored := t.objects[m.Namespace][m.Name]
		return stored == nil || MetaOf(stored).ResourceVersion != m.ResourceVersion
	})
}

func (t *Table[T]) swap(key Key, after *T) {
	t.mu.Lock()
	before := t.objects[key.Namespace][key.Name]
	t.file(key, before, nil)
	t.file(key, after, after)
	t.count(key.Namespace)
	watchers := t.watchers
	t.mu.Unlock()
	if len(watchers) == 0 || alike(before, after) {
		return
	}
	for _, changed := range watchers {
		changed(before, after)
	}
}

// file stores value, or removes the entry for nil, everywhere that object belongs.
func (t *Table[T]) file(key Key, object, value *T) {
	if object == nil {
		return
	}
	set(t.objects, key.Namespace, key.Name, value)
	for index, termsOf := range t.indexers {
		at := indexKey{index, key.Namespace}
		for _, term := range termsOf(object) {
			if t.terms[at] == nil {
				t.terms[at] = map[string][]*T{}
			}
			if setSorted(t.terms[at], term, key.Name, value); len(t.terms[at]) == 0 {
				delete(t.terms, at)
			}
		}
	}
}

func setSorted[T any](m map[string][]*T, term, name string, value *T) {
	i, found := slices.BinarySearchFunc(m[term], name, func(o *T, name string) int { return cmp.Compare(MetaOf(o).Name, name) })
	switch {
	case value != nil && !found:
		m[term] = slices.Insert(m[term], i, value)
	case value == nil && found:
		if m[term] = slices.Delete(m[term], i, i+1); len(m[term]) == 0 {
			delete(m, term)
		}
	}
}

func set[T any](m map[string]map[string]*T, outer, inner string, value *T) {
	switch {
	case value == nil:
		if delete(m[outer], inner); len(m[outer]) == 0 {
			delete(m, outer)
		}
	case m[outer] == nil:
		m[outer] = map[string]*T{inner: value}
	default:
		m[outer][inner] = value
	}
}

// alike reports whether two versions of an object differ only in what was trimmed away.
func alike[T any](a, b *T) bool {
	if a == nil || b == nil {
		return a == b
	}
	aligned := *a
	MetaOf(&aligned).ResourceVersion = MetaOf(b).ResourceVersion
	return reflect.DeepEqual(&aligned, b)
}

func (t *Table[T]) find(index indexName, namespace, term string) []*T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Clone(t.terms[indexKey{index, namespace}][term])
}

func (t *Table[T]) findEverywhere(index indexName, term string) (found []*T) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for at, terms := range t.terms {
		if at.index == index {
			found = append(found, terms[term]...)
		}
	}
	return sorted(found)
}

// findIf is find for the objects that pass a test, which must not use the table.
func (t *Table[T]) findIf(index indexName, namespace, term string, test func(*T) bool) (found []*T) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, object := range t.terms[indexKey{index, namespace}][term] {
		if test(object) {
			found = append(found, object)
		}
	}
	return sorted(found)
}

// Any reports whether an object of the namespace passes a test, which must not use the table.
func (t *Table[T]) Any(namespace string, test func(*T) bool) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, object := range t.objects[namespace] {
		if test(object) {
			return true
		}
	}
	return false
}

func (t *Table[T]) termsIn(index indexName, namespace string) []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Keys(t.terms[indexKey{index, namespace}]))
}

func sorted[T any](objects []*T) []*T {
	slices.SortFunc(objects, func(a, b *T) int { return CompareKeys(MetaOf(a).Key(), MetaOf(b).Key()) })
	return objects
}

// Either returns the newer of a watcher's two arguments that is not nil.
func Either[T any](before, after *T) *T { return cmp.Or(after, before) }
