package lab

import (
	"context"
	"sync"

	"github.com/podgate/podgate/test/lab/tool"
)

// ReleasedBinary returns the path of the last release, for tests of upgrades and rollbacks.
// hack/tool builds it once from the repository's history.
var ReleasedBinary = sync.OnceValues(func() (string, error) { return tool.Path("podgate") })

// RunBinary stops the replicas that run, and starts them all from [ReleasedBinary] or [Binary]. The
// flags, RBAC and webhook configuration stay as they are.
func (p *Podgate) RunBinary(ctx context.Context, binary func() (string, error)) error {
	path, err := binary()
	if err != nil {
		return err
	}
	for _, r := range p.Replicas {
		if r.Running() {
			if err := r.Stop(); err != nil {
				return err
			}
		}
		r.spec.Path = path
	}
	return p.StartAll(ctx)
}
