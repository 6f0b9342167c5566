package stall

import (
	"encoding/json"
	"sync"
	"time"
)

// Annotation is on podgate's Lease while there is a stall. It is a list of [Stall] as JSON.
const Annotation = "podgate.io/deregistration-stalled"

// maxAge is how long the leader goes by what it last found.
const maxAge = time.Second / 2

// Parse reads the value of Annotation. Text that it cannot read has no stall.
func Parse(text string) []Stall {
	var stalls []Stall
	if json.Unmarshal([]byte(text), &stalls) != nil {
		return nil
	}
	return stalls
}

// Board has the stalls on every replica: the leader finds them, and the others hear of them through
// the Lease. The zero value is ready.
type Board struct {
	mu      sync.Mutex
	find    func() []Stall
	stalls  []Stall
	foundAt time.Time
}

// Lead makes this the leader's Board.
func (b *Board) Lead(find func() []Stall) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.find = find
}

// For returns the Stall for which a namespace's pods must wait, or nil. A nil Board has none.
func (b *Board) For(namespace string) *Stall {
	if b == nil {
		return nil
	}
	return For(b.current(), namespace)
}

// Publish returns the value of Annotation, which is empty while there is no stall.
func (b *Board) Publish() string {
	stalls := b.current()
	if len(stalls) == 0 {
		return ""
	}
	text, _ := json.Marshal(stalls) // It is plain data, which always encodes.
	return string(text)
}

// Hear takes what the leader published.
func (b *Board) Hear(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.find == nil {
		b.stalls = Parse(text)
	}
}

func (b *Board) current() []Stall {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.find != nil && time.Since(b.foundAt) > maxAge {
		b.stalls = b.find()
		b.foundAt = time.Now()
	}
	return b.stalls
}
