package model

import (
	"net/http"
	"time"
)

const mostReplicas = 4

// appSteps are those of a history about leaving pods.
var appSteps = []step{
	{8, func(w *world, d dice) { w.rollOutApp(pick(d, w.app.template.hook, drawHook(d)), false) }},
	{4, func(w *world, d dice) { w.scaleApp(1 + d.IntN(mostReplicas)) }},
	{10, onAppPod(func(w *world, d dice, p *pod) { w.evict(drawRequest(d, p), pick(d, 0, 3, 10)) })},
	{4, drainNodes},
	{5, onAppPod(func(w *world, d dice, p *pod) { w.send(drawRequest(d, p), nil) })},
	{3, onAppPod(dryRun)},
	{1, onAppPod(func(w *world, d dice, p *pod) {
		w.send(&request{key: p.Key, user: person, eviction: d.oneIn(2), uid: "earlier"}, nil)
	})},
	{4, func(w *world, d dice) { w.sleep(d.span(time.Minute) + 12*time.Second) }},
}

// appTroubles may cost requests whatever podgate does.
var appTroubles = []step{
	{2, onAppPod(func(w *world, _ dice, p *pod) { w.send(&request{key: p.Key, user: person, grace: new(int64(0))}, nil) })},
	{1, onAppPod(func(w *world, _ dice, p *pod) { w.send(&request{key: p.Key, user: garbageCollector}, nil) })},
	{1, func(w *world, _ dice) { w.rollOutApp(w.app.template.hook, true) }},
	{1, func(w *world, _ dice) { w.scaleApp(0) }},
	{3, onAppPod(func(w *world, d dice, p *pod) {
		w.app.rough = true
		w.setReady(p, false)
		w.after(d.span(15*time.Second), func() { w.setReady(p, true) })
	})},
	{1, onAppPod(func(w *world, _ dice, p *pod) { w.app.rough = true; w.failPod(p) })},
	{1, func(w *world, d dice) { g := pick(d, w.app.groups...); w.app.rough = true; w.setDenied(g, !g.denied) }},
	{3, func(w *world, d dice) { pick(d, w.replicas()...).crash(drawOutage(d)) }},
	{3, func(w *world, d dice) {
		w.note("one replica's watch of pods stalls")
		pick(d, w.replicas()...).staleUntil[podKind] = time.Now().Add(d.span(20*time.Second) + time.Second)
	}},
}

func drawHook(d dice) hook { return pick(d, heldHook, heldHook, ownHook, ownHook, shortHook, noHook) }

func drawApp(d dice) appSpec {
	a := appSpec{
		Kind:     pick(d, rollingDeployment, rollingDeployment, rollingDeployment, rollingDeployment, recreateDeployment, statefulSet, statefulSet, barePods),
		Replicas: pick(d, 1, 2, 2, 3, mostReplicas), Surge: pick(d, 1, 1, 1, 2, 0), Hook: drawHook(d), Older: d.oneIn(6), SharedLabel: d.oneIn(2),
		Followers: pick(d, 1, 1, 1, 2), Timeout: pick(d, time.Minute, 2*time.Minute, 2*time.Minute, 10*time.Minute),
	}
	if a.Surge == 0 || d.oneIn(3) {
		a.Unavailable = 1
	}
	if d.oneIn(2) {
		a.MinAvailable = max(1, a.Replicas-pick(d, 1, 1, 2))
	}
	return a
}

func onAppPod(do func(*world, dice, *pod)) func(*world, dice) {
	return func(w *world, d dice) {
		if pods := w.appPods(func(p *pod) bool { return !p.terminating() }); len(pods) > 0 {
			do(w, d, pick(d, pods...))
		}
	}
}

func drawRequest(d dice, p *pod) *request {
	r := &request{key: p.Key, user: person, grace: pick(d, nil, nil, nil, new(int64(5)), new(int64(90)))}
	if d.oneIn(2) {
		r.uid = p.uid
	}
	return r
}

// evict asks again after a refusal, as kubectl drain does.
func (w *world) evict(r *request, retries int) {
	r.eviction = true
	w.send(r, func(code int32) {
		if again := *r; code == http.StatusTooManyRequests && retries > 0 {
			w.after(5*time.Second, func() {
				if again.failedOpen = false; !w.app.stopped {
					w.evict(&again, retries-1)
				}
			})
		}
	})
}

// drainNodes evicts most pods at once.
func drainNodes(w *world, d dice) {
	for _, p := range w.appPods(func(p *pod) bool { return !p.terminating() && !d.oneIn(5) }) {
		w.evict(&request{key: p.Key, user: person, uid: p.uid}, 4)
	}
}

func dryRun(w *world, d dice, p *pod) {
	r := drawRequest(d, p)
	r.eviction = !d.oneIn(3)
	r.dryOptions = r.eviction && d.oneIn(2)
	r.dryRun = !r.dryOptions
	w.send(r, nil)
}
