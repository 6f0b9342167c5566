package informer

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// trimmed carries a trimmed object through the Reflector, which calls none of its methods.
type trimmed[T any] struct {
	runtime.Object
	object *T
}

// listForReflector is for an API server that cannot stream. client-go would transform the objects
// only once it had them all.
func (k *kind[L, In, T]) listForReflector(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	k.beginList()
	objects, version, err := k.list(ctx, "")
	all := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}
	for _, object := range objects {
		all.Items = append(all.Items, runtime.RawExtension{Object: trimmed[T]{object: object}})
	}
	return all, err
}

// list trims page by page, and always asks for the newest state.
func (k *kind[L, In, T]) list(ctx context.Context, fields string) (objects []*T, version string, err error) {
	for options := (metav1.ListOptions{Limit: firstPageSize, FieldSelector: fields}); ; {
		page, err := k.page(ctx, &options)
		if err != nil {
			return nil, "", fmt.Errorf("cannot list %s: %w", k.name, err)
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			if object := k.reduce(item.(In)); object != nil { //nolint:forcetypeassert // L is a list of In
				objects = append(objects, object)
			}
			return nil
		})
		position := any(page).(metav1.ListInterface) //nolint:forcetypeassert // see above
		if options.Continue = position.GetContinue(); err != nil || options.Continue == "" {
			return objects, position.GetResourceVersion(), err
		}
	}
}

func (k *kind[L, In, T]) load(ctx context.Context) error {
	objects, _, err := k.list(ctx, "")
	if err == nil {
		k.table.Replace(objects)
	}
	return err
}
