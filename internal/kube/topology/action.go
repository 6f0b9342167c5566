package topology

import (
	"encoding/json"
	"slices"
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
	// OtherAction is any other redirect, or a forward action.
	OtherAction
	// UnreadableAction is one whose annotation is missing, or is not the JSON of an action.
	UnreadableAction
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
	case err != nil || !slices.Contains([]string{"redirect", "forward"}, strings.ToLower(action.Type)):
		return UnreadableAction
	case strings.EqualFold(action.Type, "redirect") && strings.EqualFold(to.Protocol, "HTTPS") && sameURL:
		return RedirectToHTTPS
	}
	return OtherAction
}
