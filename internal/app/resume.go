package app

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/podgate/podgate/controllers/resume"
	"github.com/podgate/podgate/internal/binding"
)

// addResume is for every replica. With the drain off, nothing pauses.
func (p *process) addResume(mgr manager.Manager) error {
	if !p.opts.Drain {
		return nil
	}
	scope := &binding.Scope{Store: p.store, Policy: p.opts.Policy}
	return resume.New(scope, p.clients.typed, p.informer.AwaitSynced).SetupWithManager(mgr)
}
