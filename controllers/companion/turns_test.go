package companion

import (
	"slices"
	"testing"
	"time"
)

// A namespace has 1,000 bindings to wake, each of which asks again when it is told to.
func TestAFloodOfWakesKeepsTheRateAndDelaysNoOther(t *testing.T) {
	start, turns := time.Now(), newTurns()
	asks := slices.Repeat([]time.Time{start}, 1000)
	var last time.Time
	for calls := 0; len(asks) > 0; calls++ {
		now := asks[0]
		asks = asks[1:]
		if at, booked := turns.book("flood", now, false); booked {
			last = at
		} else {
			i, _ := slices.BinarySearchFunc(asks, at, time.Time.Compare)
			asks = slices.Insert(asks, i, at)
		}
		if calls == 1200 {
			if at, booked := turns.book("shop", now, false); !booked || at.Sub(now) > 2*wakeInterval {
				t.Errorf("another namespace waits %s (booked: %t)", at.Sub(now), booked)
			}
		}
		if calls > 3000 {
			t.Fatal("the bindings keep asking")
		}
	}
	if took, want := last.Sub(start), (1001-wakeBurst)*wakeInterval; took < want-time.Second || took > want+2*time.Second {
		t.Errorf("the flood took %s, want %s", took, want)
	}
}
