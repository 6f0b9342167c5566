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
	case targetgroup.IsRefusal(err):
		return failure{err: err, retryAt: time.Now().Add(retryLater)}
	}
	return failure{err: err, retryAt: time.Now().Add(retrySoon)}
}

func isNotFound(err error) bool { return strings.HasSuffix(targetgroup.Code(err), ".NotFound") }
