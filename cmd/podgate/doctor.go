package main

import (
	"github.com/spf13/cobra"

	"github.com/podgate/podgate/internal/cli/doctor"
	"github.com/podgate/podgate/internal/cli/output"
	"github.com/podgate/podgate/internal/cli/survey"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the cluster and the installation, and preview the label on a namespace",
		Long: `Doctor checks the Kubernetes version, the leader, the webhook and its certificate, RBAC and AWS
access, and shows which pods of a namespace podgate would affect. Run it before or after installing.
It changes nothing, and exits with 2 if a check fails.`,
		Example: "  podgate doctor -n shop",
		Args:    cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := newInspectFlags(cmd)
	f.addAllNamespaces(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return f.inspect(cmd, func(s *survey.Survey, namespace string) (output.Report, bool, error) {
			report := doctor.Examine(cmd.Context(), s, namespace)
			return report, !report.Healthy, nil
		})
	}
	return cmd
}
