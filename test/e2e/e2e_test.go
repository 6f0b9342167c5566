//go:build e2e

// Package e2e runs the real image and chart on a real kubelet, with the simulated load balancer
// sending to real pods. `make e2e` starts the cluster and runs it there.
package e2e

import (
	"testing"
)

// TestLifecycle follows one installation from start to end. Each step builds on those before it.
func TestLifecycle(t *testing.T) {
	w := newWorld(t)
	for _, step := range []struct {
		name string
		run  func(*world)
	}{
		{"install beside a serving app", install},
		{"first deploy", firstDeploy},
		{"rollout", rollout},
		{"leader deleted mid-rollout", deleteLeader},
		{"helm upgrade mid-rollout", upgrade},
		{"scale-down", scaleDown},
		{"eviction", evict},
		{"liveness restart", livenessRestart},
		{"rollout behind a Service with no Ingress", serviceBound},
		{"rollout of pods with their own hook", ownHookRollout},
		{"refused eviction", refusedEviction},
		{"kubectl delete pod", kubectlDelete},
		{"kubectl drain in mid-rollout", kubectlDrain},
		{"namespace deleted in mid-drain", deleteNamespace},
		{"rollout of a StatefulSet with its own hook", statefulSetRollout},
		{"managed mode", managed},
		{"webhook down", webhookDown},
		{"fail-closed with its own namespace opted in", failClosed},
		{"control: unprotected pods drop requests", unprotectedRollout},
		{"helm uninstall in mid-drain", uninstall},
		{"install with kustomize", kustomize},
	} {
		passed := t.Run(step.name, func(t *testing.T) {
			w.T = t
			defer w.finishStep()
			step.run(w)
		})
		if !passed {
			return
		}
	}
	t.Logf("podgate's peak resident memory: %.1f MiB", float64(w.peakKiB)/1024)
}
