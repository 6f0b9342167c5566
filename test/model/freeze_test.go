package model

import (
	"testing"
	"time"
)

func TestNewPodsWaitOutATypo(t *testing.T) {
	for _, c := range []struct {
		class string
		typo  typo
	}{
		{boundClass, garbled}, {boundClass, portTypo}, {boundClass, groupTypo},
		{managedClass, portTypo},
	} {
		t.Run(c.class+"/"+string(c.typo), func(t *testing.T) {
			scripted(t, setup{Managed: c.class == managedClass}, func(w *world) {
				web := &tie{service: w.services[0], group: w.bound[0], ref: w.bound[0].name}
				if w.Managed {
					web.group, web.ref = w.managedGroup(web.service), ""
				}
				ing, old := w.applyIngress("first", c.class, web), w.readyPod("old", "10.0.0.1")
				w.sleep(time.Minute)
				w.mistype(ing, c.typo)
				next := w.readyPod("new", "10.0.0.2")
				for range 2 {
					w.sleep(90 * time.Second)
					w.expect(w.has(web.group, old.address()), "the old pod stays a target")
					w.expect(!next.open() || next.earned[web.group], "the new pod waits, unless it is a healthy target too")
					w.expect(!w.Managed || w.routesAmiss() == "", "the route stays")
					w.crash(outage{down: time.Second})
				}
				w.mistype(ing, noTypo)
			})
		})
	}
}

func TestMistypedIngressKeepsASharedGroupAcrossTwoLeaderChanges(t *testing.T) {
	for seed := range uint64(10) { // The seed decides which kinds are stale.
		scripted(t, setup{Seed: seed}, func(w *world) {
			g, p := w.bound[0], w.readyPod("p", "10.0.0.1")
			other := w.bind("first", g)
			w.sleep(time.Minute)
			ing := w.bind("second", g)
			w.sleep(6 * time.Second)
			w.mistype(ing, garbled)
			w.crash(outage{down: time.Second, age: oldestCache})
			w.sleep(time.Minute)
			w.crash(outage{down: time.Second})
			w.sleep(10 * time.Second)
			w.deleteIngress(other, false)
			w.sleep(90 * time.Second)
			w.expect(w.has(g, p.address()), "a typing error removes nothing")
		})
	}
}
