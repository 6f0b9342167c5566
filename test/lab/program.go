package lab

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/podgate/podgate/test/lab/tool"
)

const exitInterrupted = 130

// Main runs a lab program and exits. Ctrl-C, SIGTERM and a hang-up end run's context, so that it
// can clean up, and the exit code is then 130. An error is printed, and gives the exit code 1.
func Main(name string, run func(context.Context) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case interrupted:
		fmt.Fprintf(os.Stderr, "\n%s: interrupted\n", name)
		os.Exit(exitInterrupted)
	case err != nil:
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

// FetchControlPlane gets the control plane's programs now, for a caller that is about to lose the
// network or to start a clock.
func FetchControlPlane() error {
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager"} {
		if _, err := tool.Path(name); err != nil {
			return err
		}
	}
	return nil
}
