package traffic_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/podgate/podgate/test/lab/traffic"
)

// statusAt answers with the status that it returns.
type statusAt func() int

func (s statusAt) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: s(), Body: http.NoBody}, nil
}

func TestASweepCountsEachOutageAndNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute-time.Millisecond)
		defer cancel()
		stalls := statusAt(func() int {
			if time.Since(start) == time.Second {
				time.Sleep(20 * time.Second)
			}
			return http.StatusOK
		})
		fails := statusAt(func() int {
			if time.Since(start) >= 58*time.Second {
				return http.StatusBadGateway
			}
			return http.StatusOK
		})
		got := traffic.Sweep(ctx, 50, []http.RoundTripper{stalls, fails})
		if got[0].Sent != 3000 || got[0].Failed != 0 || got[1].Sent != 3000 || got[1].Failed != 100 {
			t.Errorf("want 3,000 sent to each, and 0 and 100 failed; got %v", got)
		}
	})
}
