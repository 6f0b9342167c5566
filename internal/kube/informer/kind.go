package informer

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/podgate/podgate/internal/kube/topology"
)

const (
	pageSize    = 250
	pageTimeout = time.Minute
)

// retry is far shorter than client-go's 30 s: a blind controller misses pods that are leaving.
var retry = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 1, Cap: time.Second, Steps: math.MaxInt}

type resource[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// kind ties a client-go Reflector to a table: it is both its source and its store. The API's type
// is In, and the trimmed one T.
type kind[L runtime.Object, In metav1.Object, T any] struct {
	name     string
	resource resource[L]
	table    *topology.Table[T]
	trim     func(In) *T

	// doubts carries the times since which the table must be shown to be complete.
	doubts chan time.Time

	mu sync.Mutex
	// listedAt is when the last list began that the table is known not to be behind.
	listedAt time.Time
	// watched is the resource version of the last event in the table.
	watched string
}

func newKind[L runtime.Object, In metav1.Object, T any](name string, r resource[L], table *topology.Table[T], trim func(In) *T) feed {
	return &kind[L, In, T]{name: name, resource: r, table: table, trim: trim, doubts: make(chan time.Time, 1)}
}

func (k *kind[L, In, T]) run(ctx context.Context) {
	for ctx.Err() == nil {
		round, restart := context.WithCancel(ctx)
		var checker sync.WaitGroup
		began := time.Now()
		checker.Go(func() { k.check(round, began, restart) })
		cache.NewReflectorWithOptions(k, nil, k, cache.ReflectorOptions{Name: k.name, TypeDescription: k.name, Backoff: new(retry)}).RunWithContext(round)
		restart()
		checker.Wait()
	}
}

// listing is a whole trimmed list. It passes through the Reflector as the one item of a list.
type listing[T any] struct {
	metav1.PartialObjectMetadata
	began   time.Time
	objects []*T
}

// list always asks for the newest state, so that the table never goes back in time.
func (k *kind[L, In, T]) list(ctx context.Context) (*listing[T], error) {
	all := &listing[T]{began: time.Now()}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := k.page(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("cannot list %s: %w", k.name, err)
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			all.objects = append(all.objects, k.trim(item.(In))) //nolint:forcetypeassert // L is a list of In
			return nil
		})
		if err != nil {
			return nil, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		if all.ResourceVersion, options.Continue = position.GetResourceVersion(), position.GetContinue(); options.Continue == "" {
			return all, nil
		}
	}
}

func (k *kind[L, In, T]) page(ctx context.Context, options metav1.ListOptions) (L, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	return k.resource.List(ctx, options)
}

func (k *kind[L, In, T]) load(ctx context.Context) error {
	all, err := k.list(ctx)
	if err == nil {
		k.table.Replace(all.objects)
	}
	return err
}
