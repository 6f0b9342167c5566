// Command app is the application under test. Like most, it knows nothing of load balancers: it
// exits the moment it gets SIGTERM. "app serve" answers on port 8080, and plain "app" only waits.
// "app stop URL" is a preStop hook: it stops the server at once, and tells URL the pod's name.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	switch {
	case len(os.Args) > 1 && os.Args[1] == "serve":
		go serve()
	case len(os.Args) > 2 && os.Args[1] == "stop":
		_ = get("http://127.0.0.1:8080/quit") // The server does not live to answer.
		if err := get(os.Args[2] + "/" + os.Getenv("HOSTNAME")); err != nil {
			log.Fatal(err)
		}
		return
	}
	<-terminated
}

func serve() {
	server := &http.Server{Addr: ":8080", ReadHeaderTimeout: time.Minute}
	ok := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }
	http.HandleFunc("/{$}", ok)
	http.HandleFunc("/healthz", ok)
	http.HandleFunc("/quit", func(http.ResponseWriter, *http.Request) { _ = server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		log.Fatal(err)
	}
}

func get(url string) error {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
