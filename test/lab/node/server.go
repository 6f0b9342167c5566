package node

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/podgate/podgate/test/lab/echo"
)

// GracefulAnnotation set to "true" on a pod has its application take no new connection after SIGTERM,
// and exit once its requests and streams have ended. Any other application exits at once.
const GracefulAnnotation = "lab.podgate.io/graceful"

// lingerPoll is how often a graceful application is asked whether it has finished.
const lingerPoll = 100 * time.Millisecond

// server is the application on one port.
type server struct {
	address string
	// close drops the listener and every connection, as the exit of a process does.
	close func()
	// shutDown drops the listener and the idle connections. It does not wait.
	shutDown func()
	// quiet is set once shutDown has seen the last HTTP connection end. It knows nothing of WebSockets,
	// so open counts the running handlers.
	quiet atomic.Bool
	open  atomic.Int64
}

func serve(handler http.Handler) (*server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s, application := &server{address: listener.Addr().String()}, echo.Before(handler)
	running, exit := context.WithCancel(context.Background())
	httpServer := &http.Server{
		ReadHeaderTimeout: time.Minute,
		Protocols:         echo.Protocols(),
		BaseContext:       func(net.Listener) context.Context { return running },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.open.Add(1)
			defer s.open.Add(-1)
			application.ServeHTTP(w, r)
		}),
	}
	s.close = sync.OnceFunc(func() {
		_ = httpServer.Close()
		exit()
	})
	s.shutDown = sync.OnceFunc(func() {
		go func() {
			_ = httpServer.Shutdown(running)
			s.quiet.Store(true)
		}()
	})
	go func() { _ = httpServer.Serve(listener) }()
	return s, nil
}

// lingers reports whether a graceful application that has had its SIGTERM is still at work.
func (s *sandbox) lingers(now time.Time) bool {
	if !s.graceful || !s.deadline.After(s.stopping) {
		return false
	}
	killedAt := s.stopping.Add(signalsOf(s.longest, s.deadline.Sub(s.stopping)).Kill)
	for port, server := range s.servers {
		if !s.listens(port, now) && (!server.quiet.Load() || server.open.Load() > 0) {
			return now.Before(killedAt)
		}
	}
	return false
}
