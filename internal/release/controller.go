package release

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podgate/podgate/internal/api"
)

// awaitController fails while a controller leads. Beside one, opened gates
// would let unhealthy pods replace healthy ones, and finalizers would come back.
func (r *releaser) awaitController(ctx context.Context) error {
	if r.Force {
		return nil
	}
	for deadline := time.Now().Add(r.Wait); ; {
		leader, err := r.leader(ctx)
		switch {
		case err != nil:
			return fmt.Errorf("checking that the controller has stopped: %w", err)
		case leader == "":
			return nil
		case r.DryRun:
			r.printf("The controller is still running (%s); a real run needs it stopped, or --force.\n", api.Quote(leader))
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("the controller is still running (%s holds Lease %s/%s): uninstall it or scale it to 0, then use --wait=1m; or use --force",
				api.Quote(leader), r.ControllerNamespace, api.Name)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

// leader returns the holder of an unexpired Lease, or "".
func (r *releaser) leader(ctx context.Context) (string, error) {
	lease, err := r.client.CoordinationV1().Leases(r.ControllerNamespace).Get(ctx, api.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	term := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	if lease.Spec.RenewTime == nil || time.Since(lease.Spec.RenewTime.Time) > term {
		return "", nil
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), nil
}
