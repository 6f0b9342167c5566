package explain

import "testing"

func TestProblemOf(t *testing.T) {
	for _, c := range []struct{ message, cause, fix string }{
		{`ingress/web: Service "a" has no port "81": use one of a:80`, `Service "a" has no port "81"`, "use one of a:80"},
		{`unhealthy (Code: "a: \" b. c"); path "/x: y": correct it`, `unhealthy (Code: "a: \" b. c"); path "/x: y"`, "correct it"},
		{"no rule is made: not allowed. Add it", "no rule is made: not allowed", "Add it"},
		{`AWS refuses it: "said: this"`, `AWS refuses it: "said: this"`, ""},
		{"waiting for 10.0.0.1:80", "waiting for 10.0.0.1:80", ""},
		{"", "", ""},
	} {
		if p := problemOf("", c.message); p.Cause != c.cause || p.Fix != c.fix {
			t.Errorf("%s: got cause %q and fix %q", c.message, p.Cause, p.Fix)
		}
	}
}
