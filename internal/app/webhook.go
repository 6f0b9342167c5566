package app

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/podgate/podgate/internal/binding"
	"github.com/podgate/podgate/internal/drain"
	"github.com/podgate/podgate/internal/kube/certs"
	"github.com/podgate/podgate/internal/source"
	"github.com/podgate/podgate/webhooks/inject"
)

func (p *process) addWebhook(mgr manager.Manager) error {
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
	server.Register(inject.Path, p.injectHandler(sources))
	return errors.Join(
		p.addDrainWebhooks(mgr, server, sources),
		mgr.Add(everyReplica(certificates.Start)),
		mgr.Add(server),
		mgr.AddReadyzCheck("certificate", func(*http.Request) error { return certificates.Ready() }),
		mgr.AddReadyzCheck("webhook", server.StartedChecker()),
	)
}

// injectHandler serves the webhook that injects pods.
func (p *process) injectHandler(sources *binding.Registry) http.Handler {
	injector := &inject.Injector{
		Sources: sources, Namespaces: p.clients.typed.CoreV1().Namespaces(), OwnNamespace: p.opts.Namespace, Holds: p.opts.Holds,
	}
	if p.opts.Drain {
		injector.Workloads = drain.NewCluster(p.clients.typed)
	}
	hook := &admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
		response := injector.Handle(ctx, req)
		p.metrics.Admitted(len(response.Patch) > 0)
		return response
	})}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := &timedBody{ReadCloser: r.Body, readAt: time.Now()}
		r.Body = body
		hook.ServeHTTP(w, r)
		p.metrics.AdmissionTook(time.Since(body.readAt))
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
