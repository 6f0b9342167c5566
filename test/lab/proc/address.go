package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"
)

var claims struct {
	sync.Mutex
	held []net.Listener
}

// FreeAddresses sets each argument to a loopback address that stays reserved until this program
// ends, so a child can bind it again after a restart. The ports lie below the kernel's ephemeral
// range, and an abstract socket per port keeps other lab programs away from them.
func FreeAddresses(addresses ...*string) error {
	for _, address := range addresses {
		var err error
		if *address, err = freeAddress(); err != nil {
			return err
		}
	}
	return nil
}

func freeAddress() (string, error) {
	for range 200 {
		address := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(18000))
		claim, err := net.Listen("unix", "@podgate-lab/"+address)
		if err != nil {
			continue
		}
		trial, err := net.Listen("tcp", address)
		if err != nil {
			_ = claim.Close()
			continue
		}
		claims.Lock()
		claims.held = append(claims.held, claim)
		claims.Unlock()
		return address, trial.Close()
	}
	return "", errors.New("no free loopback port between 12000 and 30000")
}

var direct = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Get fetches a child's plain HTTP endpoint. Any status but 200 is an error.
func Get(ctx context.Context, address, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return nil, err
	}
	resp, err := direct.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %s", path, resp.Status, body)
	}
	return body, err
}

// Answers returns a readiness check for Await that wants a 200 from path.
func Answers(address, path string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := Get(ctx, address, path)
		return err
	}
}
