// Package release frees a cluster from podgate once the controller is
// gone: it opens waiting gates, finishes drains and drops finalizers.
// It never calls AWS, so targets that serve keep serving.
package release

import (
	"context"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/podgate/podgate/internal/cli/output"
)

// Options say what to release.
type Options struct {
	// ControllerNamespace has the installation's Lease and ledger.
	ControllerNamespace string
	// Namespaces and IngressClasses narrow the work to one installation's share. Empty means all.
	Namespaces     labels.Selector
	IngressClasses []string
	// DryRun reports the changes without making them.
	DryRun bool
	// Wait is how long a running controller may take to stop. Force goes ahead beside it.
	Wait  time.Duration
	Force bool
	// DrainsOnly finishes drains and nothing else, beside a controller too.
	DrainsOnly bool
	// ServicesOnly drops the finalizers of Services and nothing else, beside a controller too.
	ServicesOnly bool
	// DrainRole names the ClusterRole and binding with the drain's rights, which Helm keeps.
	DrainRole string
}

type releaser struct {
	Options
	client kubernetes.Interface
	out    io.Writer
	v1     *v1Owners

	namespaces                sets.Set[string] // nil means all
	gates, finalizers, drains int
	services                  int
	failures                  []error
}

// Run releases everything in scope, and writes what it did and what remains to
// out. One object's failure does not stop the others, and a second run is safe.
func Run(ctx context.Context, client kubernetes.Interface, o Options, out io.Writer) error {
	r := &releaser{Options: o, client: client, out: out, v1: newV1Owners()}
	if err := r.awaitController(ctx); err != nil {
		return err
	}
	if err := r.selectNamespaces(ctx); err != nil {
		return fmt.Errorf("listing namespaces: %w", err)
	}
	if err := r.releaseAll(ctx); err != nil {
		return err
	}
	if n := len(r.failures); n > 0 {
		return fmt.Errorf("%s failed; mend the cause and run podgate release again: %w", output.Count(n, "change"), r.failures[0])
	}
	return nil
}

func (r *releaser) releaseAll(ctx context.Context) error {
	if r.ServicesOnly {
		if err := r.releaseServices(ctx); err != nil {
			return fmt.Errorf("listing Services: %w", err)
		}
		r.summarizeServices()
		if !r.DrainsOnly {
			return nil
		}
	}
	if r.DrainsOnly {
		defer r.summarizeDrains()
		return r.endDrain(ctx)
	}
	ingresses, err := r.claimedIngresses(ctx)
	if err != nil {
		return fmt.Errorf("listing Ingresses: %w", err)
	}
	if err := r.openGates(ctx); err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	r.dropFinalizers(ctx, ingresses)
	unread := r.releaseServices(ctx)
	if unread != nil && !apierrors.IsForbidden(unread) { // A role that was made for release 91f08d8 may lack the right.
		r.failures = append(r.failures, fmt.Errorf("listing Services: %w", unread))
	}
	if err := r.endDrain(ctx); err != nil {
		return err
	}
	r.summarizeDrains()
	if r.services > 0 {
		r.summarizeServices()
	}
	if r.summarize(ctx); unread != nil {
		r.printf("- The finalizer on any Service that names target groups, since Services could not be listed: %v\n", unread)
	}
	return nil
}

func (r *releaser) selectsNamespaces() bool { return r.Namespaces != nil && !r.Namespaces.Empty() }

func (r *releaser) selectNamespaces(ctx context.Context) error {
	if !r.selectsNamespaces() {
		return nil
	}
	list, err := r.client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: r.Namespaces.String()})
	if err != nil {
		return err
	}
	r.namespaces = sets.New[string]()
	for _, namespace := range list.Items {
		r.namespaces.Insert(namespace.Name)
	}
	return nil
}

func (r *releaser) inScope(obj metav1.Object) bool {
	return r.namespaces == nil || r.namespaces.Has(obj.GetNamespace())
}
