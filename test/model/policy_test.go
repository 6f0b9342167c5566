package model

import "time"

// policy is a rule of the cluster's that refuses some requests. The zero policy refuses none.
type policy struct {
	refuses refusal
	// byWebhook is set if another validating webhook enforces it, beside podgate's. Otherwise a
	// ValidatingAdmissionPolicy does, before them.
	byWebhook bool
}

type refusal string

const (
	allEvictions refusal = "all evictions"
	// onePerson is not refused when podgate tries the same as a dry run.
	onePerson refusal = "one person's requests"
)

func (p policy) forbids(r *request) bool {
	return p.refuses == allEvictions && r.eviction || p.refuses == onePerson && r.user == person
}

// setPolicy waits until no request is being admitted, so that each meets one policy.
func (w *world) setPolicy(p policy) {
	for w.admitting > 0 {
		w.sleep(10 * time.Millisecond)
	}
	w.note("the cluster's policy is %+v", p)
	w.app.policy = p
}
