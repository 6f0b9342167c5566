package ledger

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/podgate/podgate/pkg/targetgroup"
)

func TestOnlyARecordThatTheFirstReleaseWouldMisreadHasVersion2(t *testing.T) {
	for requesters, version := range map[string]int{
		"": 1, "ingress/a/b nodes/a/b targetgroupbinding/a/b": 1, "ingress/a/b service/a/b": 2, "service-nodes/a/b": 2,
	} {
		want := targetgroup.Record{ARN: "arn", Requesters: strings.Fields(requesters)}
		text, err := encode(want, Identity{})
		got, unread := Decode(map[string]string{dataKey: text})
		if err != nil || unread != nil || !slices.Equal(got.Requesters, want.Requesters) || !strings.Contains(text, fmt.Sprintf(`"version":%d,`, version)) {
			t.Errorf("%q: got %s, %v, %v; want version %d", requesters, text, err, unread, version)
		}
	}
}
