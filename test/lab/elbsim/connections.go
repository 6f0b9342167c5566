package elbsim

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

var errDelayOver = errors.New("the deregistration delay is over")

// endsConnections reports whether what is open to a target is cut when its deregistration delay ends. That
// takes the group's own attribute: [Config.DrainDelay] is often far shorter than any real delay.
func (g *group) endsConnections() bool {
	_, hasDelay := g.attributes[attrDrainDelay]
	return hasDelay && (!g.isNetwork() || g.attributes[attrTerminateDrained] == "true")
}

// cutSignal returns a channel that is closed when what is open to the target now must end, or nil.
func (g *group) cutSignal(t *target) <-chan struct{} {
	if !g.endsConnections() {
		return nil
	}
	if t.cut == nil {
		t.cut = make(chan struct{})
	}
	return t.cut
}

// cutAfterDelay is for a target that has just been deregistered. Registering it again spares its connections.
func (s *Sim) cutAfterDelay(g *group, t *target, now time.Time) {
	if !g.endsConnections() {
		return
	}
	due := t.drainedAt
	time.AfterFunc(due.Sub(now), func() {
		s.locked(func(time.Time) {
			if t.deregistered && t.drainedAt.Equal(due) && t.cut != nil {
				close(t.cut)
				t.cut = nil
			}
		})
	})
}

// untilCut returns a context that also ends when cut is closed.
func untilCut(ctx context.Context, cut <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-cut:
			cancel(errDelayOver)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// roundTripUntilCut fails a request that is unanswered at the cut, and breaks off a response or an upgraded connection.
func roundTripUntilCut(transport http.RoundTripper, req *http.Request, cut <-chan struct{}) (*http.Response, error) {
	if cut == nil {
		return transport.RoundTrip(req)
	}
	ctx, release := untilCut(req.Context(), cut)
	resp, err := transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		release()
		return nil, err
	}
	body := resp.Body
	context.AfterFunc(ctx, func() { _ = body.Close() })
	resp.Body = releasingBody{ReadCloser: body, release: release}
	if writer, upgraded := body.(io.Writer); upgraded {
		resp.Body = upgradedBody{ReadCloser: resp.Body, Writer: writer}
	}
	return resp, nil
}

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

type upgradedBody struct {
	io.ReadCloser
	io.Writer
}
