package informer

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

// crdPoll is how often a missing CRD is looked for. With the retry delay it stays under the age at
// which a pod's gate opens as no backend.
const crdPoll = 2 * time.Second

// rarePoll is crdPoll for the CRDs of EKS Auto Mode and the Gateway API, which many clusters never get.
const rarePoll = 10 * time.Second

// optional is a custom resource that reads as empty while its CRD is missing.
type optional struct {
	dynamic.ResourceInterface
	poll time.Duration
}

func (o optional) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	list, err := o.ResourceInterface.List(ctx, options)
	if apierrors.IsNotFound(err) {
		return &unstructured.UnstructuredList{}, nil
	}
	return list, err
}

func (o optional) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil {
		return o.ResourceInterface.Watch(ctx, options) // If it fails, the Reflector lists.
	} else if options.ResourceVersion != "" {
		if w, err := o.ResourceInterface.Watch(ctx, options); !apierrors.IsNotFound(err) {
			return w, err
		}
	}
	// A watch that expires makes the Reflector list again, and log nothing.
	w := watch.NewRaceFreeFake()
	time.AfterFunc(o.poll, func() { w.Error(&apierrors.NewResourceExpired("the CRD is not installed").ErrStatus) })
	return w, nil
}
