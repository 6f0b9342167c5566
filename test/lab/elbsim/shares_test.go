package elbsim_test

import (
	"testing"
	"time"

	"github.com/podgate/podgate/test/lab/elbsim"
)

func TestShares(t *testing.T) {
	inBubble(t, "a new target's grows all through slow start", elbsim.Config{Transport: alwaysOK{}}, func(f *fixture) {
		f.SetAttribute(f.arn, "slow_start.duration_seconds", "60")
		f.register(a)
		want(f.t, f.spread(), map[string]int{a: 6})
		time.Sleep(time.Minute)
		f.register(b)
		want(f.t, f.spread(), map[string]int{a: 6})
		time.Sleep(30 * sec)
		want(f.t, f.spread(), map[string]int{a: 4, b: 2})
		time.Sleep(30 * sec)
		want(f.t, f.spread(), map[string]int{a: 3, b: 3})
	})
	cfg := elbsim.Config{Transport: alwaysOK{}, DNSLag: time.Minute}
	inBubble(t, "an NLB's empty zone gets its share until it has left DNS", cfg, func(f *fixture) {
		zones := []string{elbsim.DefaultRegion + "a", elbsim.DefaultRegion + "b"}
		balancer := f.AddLoadBalancer(elbsim.LoadBalancerSpec{Name: "tcp", Network: true, Zones: zones})
		f.arn = f.AddGroup(elbsim.GroupSpec{Name: "tcp", Network: true, LoadBalancer: balancer})
		f.SetZone("10.0.0.2", zones[1])
		f.register(a, b)
		want(f.t, f.spread(), map[string]int{a: 3, b: 3})
		f.deregister(b)
		want(f.t, f.spread(), map[string]int{a: 3, "": 3})
		time.Sleep(61 * sec)
		want(f.t, f.spread(), map[string]int{a: 6})
	})
}
