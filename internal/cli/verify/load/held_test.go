package load_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/podgate/podgate/internal/cli/verify/load"
)

func holding(url string, o load.Options) (*load.Client, error) {
	o.URL, o.Rate, o.Status, o.Timeout = url, "1", "2xx", "1m"
	return o.Client()
}

func TestHowAStreamEnds(t *testing.T) {
	upgraded := func(then func(*websocket.Conn)) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if conn, err := new(websocket.Upgrader).Upgrade(w, r, nil); err == nil {
				defer conn.Close()
				then(conn)
			}
		}
	}
	closes := func(code int) http.HandlerFunc {
		return upgraded(func(c *websocket.Conn) {
			_ = c.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""))
		})
	}
	var requests atomic.Int64
	const closed = "connection closed"
	stream, socket := load.Options{Stream: "/events"}, load.Options{WebSocket: "/socket"}
	for name, c := range map[string]struct {
		options load.Options
		handler http.HandlerFunc
		want    []string
	}{
		"a whole response": {stream, func(http.ResponseWriter, *http.Request) {}, []string{""}},
		"half of one": {stream, func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}, []string{closed}},
		"a long request on a kept-alive connection": {stream, func(http.ResponseWriter, *http.Request) {
			if requests.Add(1) == 2 {
				time.Sleep(1200 * time.Millisecond)
				panic(http.ErrAbortHandler)
			}
		}, []string{"", closed}},
		"its length is over": {
			load.Options{Stream: "/events", StreamLength: "1s"}, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, []string{""},
		},
		"a WebSocket that says goodbye": {socket, closes(websocket.CloseGoingAway), []string{""}},
		"one that reports an error":     {socket, closes(websocket.CloseInternalServerErr), []string{closed}},
		"one that is dropped":           {socket, upgraded(func(*websocket.Conn) {}), []string{closed}},
		"no WebSocket":                  {socket, http.NotFound, []string{"404"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(c.handler)
			defer server.Close()
			client, err := holding(server.URL, c.options)
			if err != nil {
				t.Fatal(err)
			}
			held := client.HoldOpen(t.Context(), 1)
			for began := time.Now(); len(held.Ended()) < len(c.want) && time.Since(began) < time.Minute; {
				time.Sleep(10 * time.Millisecond)
			}
			ended := held.Ended()
			held.Stop()
			var got []string
			for _, span := range ended[:min(len(ended), len(c.want))] {
				got = append(got, span.Failure)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestStreamFlagsAreChecked(t *testing.T) {
	for _, c := range []struct {
		options load.Options
		want    string
	}{
		{load.Options{Stream: "http://other.invalid/events"}, "must be a path"},
		{load.Options{WebSocket: "//other.invalid/socket"}, "must be a path"},
		{load.Options{Stream: "/a", WebSocket: "/b"}, "not both"},
		{load.Options{StreamLength: "5s"}, "needs --stream"},
		{load.Options{Stream: "/a", StreamLength: "0"}, "from 1s"},
	} {
		_, err := holding("http://shop.invalid/", c.options)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "other") {
			t.Errorf("%+v: got %v, want %q", c.options, err, c.want)
		}
	}
}
