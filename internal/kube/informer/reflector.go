package informer

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/podgate/podgate/internal/kube/topology"
)

// The methods in this file are what a Reflector asks of its source and of its store.

func (k *kind[L, In, T]) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	all, err := k.list(ctx)
	if err != nil {
		return nil, err
	}
	return &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: all.ResourceVersion}, Items: []runtime.RawExtension{{Object: all}}}, nil
}

func (k *kind[L, In, T]) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return k.resource.Watch(ctx, options)
}

func (k *kind[L, In, T]) List(options metav1.ListOptions) (runtime.Object, error) {
	return k.ListWithContext(context.Background(), options)
}

func (k *kind[L, In, T]) Watch(options metav1.ListOptions) (watch.Interface, error) {
	return k.WatchWithContext(context.Background(), options)
}

// IsWatchListSemanticsUnSupported turns streaming lists off: the Reflector would keep each object
// whole until the stream ends.
func (*kind[L, In, T]) IsWatchListSemanticsUnSupported() bool { return true }

func (k *kind[L, In, T]) Add(object any) error { return k.Update(object) }

func (k *kind[L, In, T]) Update(object any) error {
	if in, ok := object.(In); ok {
		k.table.Put(k.trim(in))
		k.noteEvent(in.GetResourceVersion())
	}
	return nil
}

func (k *kind[L, In, T]) Delete(object any) error {
	if in, ok := object.(In); ok {
		k.table.Remove(topology.Key{Namespace: in.GetNamespace(), Name: in.GetName()})
		k.noteEvent(in.GetResourceVersion())
	}
	return nil
}

func (k *kind[L, In, T]) Replace(items []any, _ string) error {
	all := items[0].(*listing[T]) //nolint:forcetypeassert // from ListWithContext
	k.table.Replace(all.objects)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.listedAt, k.watched = all.began, all.ResourceVersion
	return nil
}

func (*kind[L, In, T]) Resync() error { return nil }
