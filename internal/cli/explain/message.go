package explain

import (
	"strings"

	"github.com/podgate/podgate/internal/api"
)

// problemOf splits a message of the controller's, which has the form "cause: fix" or "cause. Fix".
func problemOf(reason api.Reason, message string) Problem {
	if source, rest, found := strings.Cut(message, ": "); found && strings.Contains(source, "/") && !strings.Contains(source, " ") {
		message = rest // The tree shows the source.
	}
	p := Problem{Reason: reason, Cause: message}
	if at := lastBreak(message); at >= 0 && !strings.HasPrefix(message[at+2:], `"`) {
		p.Cause, p.Fix = message[:at], message[at+2:]
	}
	return p
}

// lastBreak returns the index of the last ": " or ". " outside quotes and brackets, or -1.
func lastBreak(text string) (at int) {
	at = -1
	depth, quoted := 0, false
	for i := 0; i < len(text)-1; i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '(':
			depth++
		case c == ')':
			depth--
		case depth == 0 && (c == ':' || c == '.') && text[i+1] == ' ':
			at = i
		}
	}
	return at
}
