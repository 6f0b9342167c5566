package queue_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/podgate/podgate/internal/queue"
)

// passes runs a queue in virtual time and returns its passes as KEY@TIME. The key "bad" fails.
func passes(t *testing.T, before, during func(*queue.Queue[string])) (seen []string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		q := queue.New("test", queue.Options{Workers: 1, MinInterval: time.Second}, func(_ context.Context, key string, _ bool) (time.Duration, error) {
			if seen = append(seen, fmt.Sprint(key, "@", time.Since(began))); key == "bad" {
				return 0, errors.New("it failed")
			}
			return 0, nil
		})
		before(q)
		synctest.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		wg.Go(func() { _ = q.Run(ctx) })
		synctest.Wait()
		during(q)
		synctest.Wait()
		cancel()
		wg.Wait()
	})
	return seen
}

func TestLiveChangesOvertakeTheBacklogAndBurstsCoalesce(t *testing.T) {
	got := passes(t, func(q *queue.Queue[string]) {
		q.Backlog("old")
		q.Add("new")
	}, func(q *queue.Queue[string]) {
		for range 5 {
			q.Add("new")
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(time.Minute)
	})
	if want := "new@0s old@0s new@1s"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestRetriesStaySecondsApart(t *testing.T) {
	got := passes(t, func(q *queue.Queue[string]) { q.Add("bad") }, func(*queue.Queue[string]) { time.Sleep(time.Minute) })
	if len(got) < 30 || len(got) > 40 {
		t.Errorf("%d passes in a minute: %v", len(got), got)
	}
}
