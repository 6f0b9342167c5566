package firewall

import (
	"strings"
	"time"

	"github.com/podgate/podgate/pkg/targetgroup"
)

// Failure says why an Opening is not there.
type Failure struct {
	Opening
	Err error
}

func failed(err error) failure {
	switch {
	case err == nil:
		return failure{}
	case isRefusal(err):
		return failure{err: err, retryAt: time.Now().Add(retryLater)}
	}
	return failure{err: err, retryAt: time.Now().Add(retrySoon)}
}

func isNotFound(err error) bool { return strings.HasSuffix(targetgroup.Code(err), ".NotFound") }

// isRefusal reports an answer that a quick retry will not change.
func isRefusal(err error) bool {
	code := targetgroup.Code(err)
	return targetgroup.IsDenied(err) || strings.HasPrefix(code, "Invalid") || code == "RulesPerSecurityGroupLimitExceeded"
}
