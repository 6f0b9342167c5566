package drain_test

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/internal/drain"
)

func TestOfRollout(t *testing.T) {
	for spec, want := range map[string]drain.Controller{
		`{}`: {Replicas: 1, MinAvailable: 1, Surges: true},
		`{"replicas":0,"strategy":{"canary":{}}}`:                                    {Surges: true},
		`{"replicas":4,"strategy":{"canary":{"maxSurge":0}}}`:                        {Replicas: 4, MinAvailable: 3},
		`{"replicas":4,"strategy":{"canary":{"maxSurge":"0%"}}}`:                     {Replicas: 4, MinAvailable: 3},
		`{"replicas":4,"strategy":{"canary":{"maxSurge":"10%"}}}`:                    {Replicas: 4, MinAvailable: 3, Surges: true},
		`{"replicas":4,"strategy":{"canary":{"maxSurge":"25"}}}`:                     {Replicas: 4, MinAvailable: 3, Surges: true},
		`{"strategy":{"blueGreen":{"activeService":"web","previewService":"next"}}}`: {Replicas: 1, MinAvailable: 1, Surges: true, Flips: "web"},
		`{"strategy":{"canary":{"stableService":"web","canaryService":"next"}}}`:     {Replicas: 1, MinAvailable: 1, Surges: true, Flips: "web"},
		`{"strategy":{"canary":{"pingPong":{"pingService":"a","pongService":"b"}}}}`: {Replicas: 1, MinAvailable: 1, Surges: true},
		`{"replicas":4,"strategy":{"canary":{"maxUnavailable":"100%"}}}`:             {Replicas: 4, Surges: true},
		`{"replicas":4,"strategy":{"canary":{"trafficRouting":{"alb":{}}}}}`:         {Replicas: 4, MinAvailable: 4, Surges: true},
	} {
		if have := drain.OfRollout([]byte(`{"spec":` + spec + `}`)); have == nil || *have != want {
			t.Errorf("%s: want %+v, have %+v", spec, want, have)
		}
	}
	if have := drain.OfRollout([]byte(`{"spec":{"replicas":"two"}}`)); have != nil {
		t.Errorf("want nothing for another kind of Rollout, have %+v", have)
	}
}

func ofRevision(hash string) edit {
	return func(p *corev1.Pod) {
		ownedBy(drain.KindReplicaSet, hash)(p)
		p.Labels = map[string]string{"app": "web", drain.RolloutHash: hash}
	}
}

func rollout(c drain.Controller) setup {
	return func(w *world) {
		w.set.Owner, w.rollout = &metav1.OwnerReference{Kind: drain.KindRollout}, c
		all(ofRevision("old"))(w)
	}
}

func turnedTo(hash string) setup { return func(w *world) { w.revision = hash } }

func TestDecideForARollout(t *testing.T) {
	const read = "after reads, "
	three, promoted := rollout(drain.Controller{Replicas: 3, Surges: true}), others(ofRevision("new"))
	for _, c := range []struct {
		name  string
		given []setup
		want  drain.Why
	}{
		{"a canary's step", []setup{three, promoted}, drain.Covered},
		{"a scale-down", []setup{three}, read + drain.Covered},
		{"its own hook", []setup{three, pod(ownHook)}, "ShortHold wait=30s part=true successor=true"},
		{"a canary asks for all at once", []setup{three, emptied}, "LastTarget wait=0s part=true successor=true"},
		{"a scale to zero", []setup{rollout(drain.Controller{Surges: true}), emptied, pod(ownHook)}, read + drain.NoSuccessor},
		{"the only pod is restarted", []setup{pods(1), three, by(api.ByEviction)}, "LastTarget wait=0s part=true successor=true"},
		{"the same, with no surge", []setup{pods(1), rollout(drain.Controller{Replicas: 1}), by(api.ByEviction)}, read + drain.NoSuccessor},
		{"the idle half of a pair is emptied", []setup{companion, three, turnedTo("old"), emptied, pod(ownHook)}, read + drain.NoSuccessor},
		{"a promotion", []setup{three, promoted, turnedTo("new"), emptied}, "LastTarget wait=0s part=true successor=false"},
		{"a promotion, of a pod with a hook and no gate", []setup{three, promoted, turnedTo("new"), emptied, pod(ownHook, noGate)}, "ShortHold wait=30s part=true successor=false"},
		{"a promotion, of a pod that is not ready", []setup{three, promoted, turnedTo("new"), emptied, pod(gateClosed(api.ReasonWaitingForBackend))}, drain.NoTarget},
		{"a promotion beside LBC, which has deregistered the pod", []setup{companion, three, promoted, turnedTo("new"), emptied}, drain.NoTarget},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld()
			for _, given := range c.given {
				given(w)
			}
			if have := describe(w.decide()); have != string(c.want) {
				t.Errorf("want %q, have %q", c.want, have)
			}
		})
	}
}

func TestFlipBesideLBC(t *testing.T) {
	flips := rollout(drain.Controller{Replicas: 3, Flips: "web"})
	for name, c := range map[string]struct {
		given []setup
		want  bool
	}{
		"blue/green beside LBC":      {[]setup{companion, flips, turnedTo("old")}, true},
		"blue/green in bound mode":   {[]setup{flips, turnedTo("old")}, false},
		"ping-pong beside LBC":       {[]setup{companion, rollout(drain.Controller{Replicas: 3}), turnedTo("old")}, false},
		"another Service's is bound": {[]setup{companion, rollout(drain.Controller{Replicas: 3, Flips: "inner"})}, false},
	} {
		w := newWorld()
		for _, given := range c.given {
			given(w)
		}
		w.adjust = func(f *drain.Facts) {
			confirmed, whole := *f, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}}}
			ofRevision("old")(whole)
			if err := confirmed.Confirm(context.Background(), w, whole); err != nil {
				t.Fatal(err)
			}
			p := drain.FlipBesideLBC(&confirmed)
			if (p != nil) != c.want || c.want && (!drain.MayFlipBesideLBC(f) || !strings.Contains(p.Fix, "pingPong")) {
				t.Errorf("%s: want a problem %t, have %v", name, c.want, p)
			}
		}
		w.decide()
	}
}
