// Command app is the application under test. Like most, it knows nothing of load balancers: it
// exits the moment it gets SIGTERM. "app serve" answers on port 8080, and plain "app" only waits.
package main

import (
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
	if len(os.Args) > 1 && os.Args[1] == "serve" {
		go serve()
	}
	<-terminated
}

func serve() {
	ok := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }
	http.HandleFunc("/{$}", ok)
	http.HandleFunc("/healthz", ok)
	log.Fatal((&http.Server{Addr: ":8080", ReadHeaderTimeout: time.Minute}).ListenAndServe())
}
