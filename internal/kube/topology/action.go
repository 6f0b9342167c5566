package topology

import (
	"encoding/json"
	"strings"
)

// Action is what a backend with the port use-annotation asks of AWS Load Balancer Controller.
type Action uint8

const (
	// NoAction is that of an ordinary backend.
	NoAction Action = iota
	// RedirectToHTTPS sends the client to the same host and path over TLS.
	RedirectToHTTPS
	// FixedResponse keeps requests from every backend.
	FixedResponse
	// OtherAction is any other redirect, a forward action, or one that is missing or cannot be read.
	OtherAction
)

func actionOf(b Backend, annotations map[string]string) Action {
	if b.Port != lbcActionPort {
		return NoAction
	}
	var action struct {
		Type           string
		RedirectConfig struct{ Protocol, Host, Path string }
	}
	err := json.Unmarshal([]byte(annotations[lbcActionPrefix+b.Service]), &action)
	to := action.RedirectConfig
	sameURL := (to.Host == "" || to.Host == "#{host}") && (to.Path == "" || to.Path == "/#{path}")
	switch {
	case strings.EqualFold(action.Type, "fixed-response"):
		return FixedResponse
	case err == nil && strings.EqualFold(action.Type, "redirect") && strings.EqualFold(to.Protocol, "HTTPS") && sameURL:
		return RedirectToHTTPS
	}
	return OtherAction
}
