package slice_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/webhooks/slice"
)

func TestHandle(t *testing.T) {
	const (
		service   = `"kubernetes.io/service-name":"web"`
		labelled  = service + `,"podgate.io/draining":"5f"`
		marked    = `{"op":"add","path":"/endpoints/1/conditions","value":{"ready":false,"serving":true,"terminating":true}}`
		putBack   = `{"op":"add","path":"/metadata/labels/podgate.io~1draining","value":"5f"}`
		endpoints = `[{"targetRef":{"uid":"a"}},{"targetRef":{"uid":"b"}},{"addresses":["10.0.0.9"]}]`
	)
	object := func(labels, pods string) []byte {
		return fmt.Appendf(nil, `{"metadata":{"labels":{%s},"annotations":{"podgate.io/draining-pods":%q}},"endpoints":%s}`, labels, pods, endpoints)
	}
	for name, c := range map[string]struct {
		object []byte
		want   string
	}{
		"podgate asks for a mark":               {object(labelled, "b,gone"), "[" + marked + "]"},
		"the slice controller drops the label":  {object(service, "b"), "[" + putBack + "," + marked + "]"},
		"podgate takes the last mark off":       {object(service, ""), "null"},
		"a slice that cannot be read is let be": {[]byte(`{"endpoints":7}`), "null"},
	} {
		var req admission.Request
		req.Object.Raw, req.OldObject.Raw = c.object, object(labelled, "b")
		response := slice.Handle(t.Context(), req)
		if have, err := json.Marshal(response.Patches); string(have) != c.want || !response.Allowed || err != nil {
			t.Errorf("%s: want %s, have %s", name, c.want, have)
		}
	}
}
