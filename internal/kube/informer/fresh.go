package informer

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

func (k *kind[L, In, T]) listedSince(t time.Time, check bool) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	fresh := !k.listedAt.IsZero() && !k.listedAt.Before(t)
	if !fresh && check && !k.listedAt.IsZero() {
		select {
		case k.checks <- t:
		default:
		}
	}
	return fresh
}

// check answers each request by comparing the table with a new list, and starts over only if it is
// behind. The watch goes on meanwhile: a large cluster takes seconds to list, and a pod that left
// unseen would spend them out of its hold.
//
// It waits for the Reflector that began at roundBegan to list, or it could cut that list short for ever.
func (k *kind[L, In, T]) check(ctx context.Context, r *cache.Reflector, roundBegan time.Time, restart func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case since := <-k.checks:
			if k.listedSince(since, false) || !k.listedSince(roundBegan, false) {
				continue
			}
			began := time.Now()
			switch objects, version, err := k.list(ctx, ""); {
			case ctx.Err() != nil:
			case err != nil:
				time.Sleep(retry.Duration)
			case !k.confirm(objects, version, r.LastSyncResourceVersion(), began):
				restart()
				return
			}
		}
	}
}

// confirm reports whether the table has all that a list has, and if so records it.
func (k *kind[L, In, T]) confirm(objects []*T, listed, watched string, began time.Time) bool {
	same := k.table.Matches(objects)
	k.mu.Lock()
	defer k.mu.Unlock()
	order, err := resourceversion.CompareResourceVersion(watched, listed)
	current := same || err == nil && order >= 0
	if current && began.After(k.listedAt) {
		k.listedAt = began
	}
	return current
}
