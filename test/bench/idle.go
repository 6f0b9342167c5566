package main

import (
	"context"
	"fmt"
	"time"

	"github.com/podgate/podgate/test/bench/report"
	"github.com/podgate/podgate/test/lab"
	"github.com/podgate/podgate/test/lab/elbsim"
)

// idle watches 20 settled groups for a minute.
func idle(ctx context.Context, a *arena) (report.Figures, error) {
	// settle outlasts the peer's slowest poll.
	const settle = 20 * time.Second
	if err := a.start(ctx); err != nil {
		return nil, err
	}
	if err := a.deploy(ctx, a.newApps(0, a.scaled(20, 2)), 2); err != nil {
		return nil, err
	}
	if err := lab.Sleep(ctx, settle); err != nil {
		return nil, err
	}
	start := time.Now()
	return a.metered(start, func() (report.Figures, error) {
		err := lab.Sleep(ctx, time.Duration(a.scaled(60, 5))*time.Second)
		return report.Figures{report.BeyondDrift: beyondDrift(a.awsCalls(start))}, err
	})
}

// beyondDrift counts the calls that cannot be drift checks. Those are minutes apart, so in one minute
// they write nothing, and ask no question twice.
func beyondDrift(calls []elbsim.Call) float64 {
	asked := map[string]bool{}
	return count(calls, func(c elbsim.Call) bool {
		question := fmt.Sprint(c.Action, c.ARNs, c.Names)
		again := asked[question]
		asked[question] = true
		return again || c.IsWrite()
	})
}
