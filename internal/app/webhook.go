package app

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/certs"
	"github.com/podgate/podgate/internal/source"
	"github.com/podgate/podgate/webhooks/inject"
)

func (p *process) addWebhook(mgr manager.Manager, stopping <-chan struct{}) error {
	p.opts.Certs.Namespace = p.opts.Namespace
	certificates, err := certs.New(p.kube, p.opts.Certs)
	if err != nil {
		return err
	}
	p.metrics.CertificateExpiry(func() time.Time {
		if cert, err := certificates.GetCertificate(&tls.ClientHelloInfo{}); err == nil && cert != nil && cert.Leaf != nil {
			return cert.Leaf.NotAfter
		}
		return time.Time{}
	})
	host, port, err := splitAddress(p.opts.WebhookAddress)
	if err != nil {
		return err
	}
	server := webhook.NewServer(webhook.Options{Host: host, Port: port, TLSOpts: []func(*tls.Config){
		func(c *tls.Config) { c.GetCertificate, c.MinVersion = certificates.GetCertificate, tls.VersionTLS12 },
	}})
	sources := source.NewRegistry(&binding.Scope{Store: p.store, Policy: p.opts.Policy}, nil, nil)
	pause, err := p.addDrainWebhooks(mgr, server, sources, stopping)
	if err != nil {
		return err
	}
	server.Register(inject.Path, p.injectOrPause(sources, pause))
	if !p.canSleep && !p.opts.Drain {
		mgr.GetLogger().Info("Warning: this API server has no preStop sleep action, so pods get a gate and no hold; upgrade to Kubernetes 1.30")
	}
	return errors.Join(
		mgr.Add(everyReplica(certificates.Start)),
		mgr.Add(server),
		mgr.AddReadyzCheck("certificate", func(*http.Request) error { return certificates.Ready() }),
		mgr.AddReadyzCheck("webhook", server.StartedChecker()),
	)
}

// injectOrPause serves the two webhooks that have no secret.
func (p *process) injectOrPause(sources *binding.Registry, pause admission.HandlerFunc) http.Handler {
	injector := &inject.Injector{
		Sources: sources, Namespaces: p.clients.typed.CoreV1().Namespaces(), OwnNamespace: p.opts.Namespace, Holds: p.opts.Holds, CanSleep: p.canSleep,
	}
	if p.opts.Drain {
		injector.Workloads = drain.NewCluster(p.clients.typed)
	}
	type isPause struct{}
	hook := &admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
		if paused, ok := ctx.Value(isPause{}).(*bool); ok && req.Operation == admissionv1.Delete {
			*paused = true
			return pause(ctx, req)
		}
		response := injector.Handle(ctx, req)
		p.metrics.Admitted(len(response.Patch) > 0)
		return response
	})}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, paused := &timedBody{ReadCloser: r.Body, readAt: time.Now()}, false
		r.Body = body
		if hook.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), isPause{}, &paused))); !paused {
			p.metrics.AdmissionTook(time.Since(body.readAt))
		}
	})
}

// timedBody notes when the last of a request arrived. The time before that is the network's.
type timedBody struct {
	io.ReadCloser
	readAt time.Time
}

func (b *timedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	b.readAt = time.Now()
	return n, err
}
