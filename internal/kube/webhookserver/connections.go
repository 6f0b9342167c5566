package webhookserver

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// retryElsewhere is written, unasked, to an idle HTTP/1.1 connection. If the API server has just sent a
// call on it, it reads this as the answer and repeats the call at once. Either way it closes the connection.
const retryElsewhere = "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 0\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"

const pollInterval = 10 * time.Millisecond

// connections are a server's open ones. The zero value is ready.
type connections struct {
	mu         sync.Mutex
	open       map[net.Conn]*connection
	lastOpened time.Time
}

type connection struct {
	conn *tls.Conn
	// mu keeps retryElsewhere out of the middle of an answer.
	mu        sync.Mutex
	state     http.ConnState
	dismissed bool
}

// track is the server's [http.Server.ConnState].
func (all *connections) track(conn net.Conn, state http.ConnState) {
	all.mu.Lock()
	if all.open == nil {
		all.open = map[net.Conn]*connection{}
	}
	if state == http.StateNew {
		all.open[conn] = &connection{conn: conn.(*tls.Conn)} //nolint:forcetypeassert // The server speaks only TLS.
		all.lastOpened = time.Now()
	}
	c := all.open[conn]
	if state == http.StateClosed {
		delete(all.open, conn)
	}
	all.mu.Unlock()

	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.state = state
	}
}

// awaitQuiet returns once a whole period has passed with no new connection, or after the timeout.
func (all *connections) awaitQuiet(period, timeout time.Duration) {
	end := time.Now().Add(timeout)
	for rest := period; rest > 0; {
		time.Sleep(rest)
		all.mu.Lock()
		rest = min(period-time.Since(all.lastOpened), time.Until(end))
		all.mu.Unlock()
	}
}

// dismissAll returns once every HTTP/1.1 connection has been closed by its caller, or ctx ends.
func (all *connections) dismissAll(ctx context.Context) {
	var dismissing sync.WaitGroup
	all.mu.Lock()
	for _, c := range all.open {
		dismissing.Go(func() { c.dismiss(ctx) })
	}
	all.mu.Unlock()
	dismissing.Wait()
}

func (c *connection) dismiss(ctx context.Context) {
	// Closing ends a handshake or a write that the caller holds up.
	keepOpen := context.AfterFunc(ctx, func() { _ = c.conn.NetConn().Close() })
	defer keepOpen()
	if c.conn.HandshakeContext(ctx) != nil || c.conn.ConnectionState().NegotiatedProtocol == "h2" {
		return
	}
	_ = wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (closed bool, err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.dismissed && (c.state == http.StateNew || c.state == http.StateIdle) {
			c.dismissed = true
			_, err = io.WriteString(c.conn, retryElsewhere)
		}
		return c.state == http.StateClosed, err
	})
}
