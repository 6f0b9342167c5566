// Package echo is the part of the lab's application that takes time: slow requests, streamed responses,
// WebSockets and gRPC streams. Each ends abruptly when its request's context does.
package echo

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

// The paths. Those that end in a slash are followed by a duration, as in /slow/45s.
const (
	// SlowPath answers when the duration is over.
	SlowPath = "/slow/"
	// StreamPath answers at once, and sends a line every [Beat] until the duration is over.
	StreamPath = "/stream/"
	// WebSocketPath sends each message back.
	WebSocketPath = "/websocket"
	// GRPCPath is a bidirectional method that sends each message back. It needs HTTP/2.
	GRPCPath = "/lab.Echo/Stream"
)

// Beat is the time between the messages of a stream.
const Beat = 200 * time.Millisecond

// Protocols are HTTP/1, and HTTP/2 without TLS for gRPC.
func Protocols() *http.Protocols {
	var p http.Protocols
	p.SetHTTP1(true)
	p.SetUnencryptedHTTP2(true)
	return &p
}

// Before serves this package's paths, and leaves the others to next.
func Before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasPrefix(path, SlowPath):
			answerAfter(w, r, strings.TrimPrefix(path, SlowPath), false)
		case strings.HasPrefix(path, StreamPath):
			answerAfter(w, r, strings.TrimPrefix(path, StreamPath), true)
		case path == WebSocketPath:
			echoWebSocket(w, r)
		case path == GRPCPath:
			echoGRPC(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func answerAfter(w http.ResponseWriter, r *http.Request, duration string, streams bool) {
	length, err := time.ParseDuration(duration)
	if err != nil {
		http.Error(w, "the path must end in a duration, such as 45s", http.StatusBadRequest)
		return
	}
	over := time.After(length)
	for {
		if streams {
			_, _ = io.WriteString(flushing{w}, "more\n")
		}
		select {
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		case <-over:
			_, _ = io.WriteString(w, "done\n")
			return
		case <-time.After(Beat):
		}
	}
}

func echoWebSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(r.Context(), func() { _ = conn.Close() })()
	for {
		kind, message, err := conn.ReadMessage()
		if err != nil || conn.WriteMessage(kind, message) != nil {
			return
		}
	}
}

// echoGRPC copies the body, since gRPC frames a message alike in both directions.
func echoGRPC(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Trailer", "Grpc-Status")
	if err := http.NewResponseController(w).Flush(); err != nil {
		return
	}
	if _, err := io.Copy(flushing{w}, r.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Grpc-Status", "0")
}

type flushing struct{ to http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.to.Write(data)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.to).Flush()
}
