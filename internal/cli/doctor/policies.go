package doctor

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/internal/cli/installation"
	"github.com/podgate/podgate/internal/cli/output"
)

// checkPolicies looks for the two admission policies, which are named after the webhook configurations. It
// says nothing if they are there, or if the user may not look.
func (d *doctor) checkPolicies(ctx context.Context, hook *installation.Webhook) {
	if hook == nil {
		return
	}
	admission := d.Client.AdmissionregistrationV1()
	for _, policy := range []struct{ suffix, without string }{
		{"-writes", "nothing holds podgate's writes to its own keys"},
		{"-record", "whoever may patch a pod may start its drain"},
	} {
		name := hook.Configuration + policy.suffix
		_, policyErr := admission.ValidatingAdmissionPolicies().Get(ctx, name, metav1.GetOptions{})
		_, bindingErr := admission.ValidatingAdmissionPolicyBindings().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(errors.Join(policyErr, bindingErr)) {
			d.report(rbacCheck, output.Warning, "the admission policy %s or its binding is missing, so %s", name, policy.without).
				Fix = "install the chart again, or apply config/policy"
		}
	}
}
