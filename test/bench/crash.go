package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/podgate/podgate/test/lab"
)

var errCrashed = errors.New("podgate exited with an error")

// watchForCrashes sees podgate exit with an error, as it does when it loses its lease on a starved
// machine. If the run counts crashes, podgate is started again, as by the kubelet. Otherwise the run ends.
func (a *arena) watchForCrashes(ctx context.Context) {
	for lab.Sleep(ctx, time.Second) == nil {
		process := a.podgate.Process()
		if !process.Exited() || process.ExitCode() <= 0 {
			continue
		}
		if a.crashes == nil || a.podgate.Launch() != nil {
			a.abort(fmt.Errorf("%w; see %s", errCrashed, a.logDir))
			return
		}
		a.crashes.Add(1)
		a.say("podgate exited with code %d, and was started again", process.ExitCode())
	}
}
