package informer

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
)

func (k *kind[L, In, T]) listedSince(t time.Time, check bool) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	fresh := !k.listedAt.IsZero() && !k.listedAt.Before(t)
	if !fresh && check && !k.listedAt.IsZero() {
		select {
		case k.doubts <- t:
		default:
		}
	}
	return fresh
}

// check answers each doubt by comparing the table with a new list, and starts over only if it is
// behind. The watch goes on meanwhile: a large cluster takes seconds to list, and a pod that left
// unseen would spend them out of its hold.
//
// It waits for the Reflector that began at roundBegan to list, or it could cut that list short for ever.
func (k *kind[L, In, T]) check(ctx context.Context, roundBegan time.Time, restart func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case since := <-k.doubts:
			if k.listedSince(since, false) || !k.listedSince(roundBegan, false) {
				continue
			}
			switch all, err := k.list(ctx); {
			case ctx.Err() != nil:
			case err != nil:
				time.Sleep(retry.Duration)
			case !k.confirm(all):
				restart()
				return
			}
		}
	}
}

// confirm reports whether the table has all that a list has, and if so records it.
func (k *kind[L, In, T]) confirm(all *listing[T]) bool {
	same := k.table.Holds(all.objects)
	k.mu.Lock()
	defer k.mu.Unlock()
	order, err := resourceversion.CompareResourceVersion(k.watched, all.ResourceVersion)
	current := same || err == nil && order >= 0
	if current && all.began.After(k.listedAt) {
		k.listedAt = all.began
	}
	return current
}

func (k *kind[L, In, T]) noteEvent(version string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.watched = version
}
