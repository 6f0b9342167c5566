package main

import (
	"github.com/spf13/cobra"

	"github.com/podgate/podgate/internal/cli/explain"
	"github.com/podgate/podgate/internal/cli/output"
	"github.com/podgate/podgate/internal/cli/survey"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Say why a rollout is stuck or unprotected, and what to do",
		Long: `Explain follows an object to the health of its pods in each target group, and marks the first broken
link. It takes a pod, deployment, statefulset, daemonset, replicaset, rollout, service, ingress, httproute
or targetgroupbinding. It needs only your kubeconfig; AWS credentials add live detail.
It exits with 2 if a link is broken.`,
		Example: "  podgate explain deployment/web -n shop\n  podgate explain pod/web-6d5f8c-x7k2p -o json",
	}
	f := newInspectFlags(cmd)
	cmd.ValidArgsFunction = f.completeObject(explain.Kinds)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		subject, err := explain.ParseSubject(args)
		if err != nil {
			return err
		}
		return f.inspect(cmd, func(s *survey.Survey, namespace string) (output.Report, bool, error) {
			report, err := explain.Explain(cmd.Context(), s, namespace, subject)
			return report, err == nil && report.State == output.Broken, err
		})
	}
	return cmd
}
