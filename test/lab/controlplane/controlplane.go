// Package controlplane runs a real etcd, kube-apiserver and kube-controller-manager on loopback.
package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/podgate/podgate/test/lab/certs"
	"github.com/podgate/podgate/test/lab/proc"
	"github.com/podgate/podgate/test/lab/tool"
)

const (
	startTimeout = 3 * time.Minute
	pollPeriod   = 50 * time.Millisecond
)

// OldEtcd is a version of etcd with which the API server cannot stream lists.
const OldEtcd = "3.4.16"

// Options are all optional.
type Options struct {
	// Version is a Kubernetes version such as "1.32.0". The default is hack/tool's.
	Version string
	// EtcdVersion is a version such as OldEtcd. The default is hack/tool's.
	EtcdVersion string
	// APIServerFlags are added to the API server's.
	APIServerFlags []string
}

// ControlPlane is a running control plane. Its clients are administrators, read no cache and
// have no rate limit.
type ControlPlane struct {
	Config    *rest.Config
	Client    client.WithWatch
	Clientset kubernetes.Interface
	// Kubeconfig is the path of the administrator's kubeconfig.
	Kubeconfig string
	// Dir holds data and logs until Stop.
	Dir   string
	Audit *Audit

	options                      Options
	etcdAddr, peerAddr, apiAddr  string
	mu                           sync.Mutex
	etcd, apiServer, controllers *proc.Process
}

// Start returns once the API server is ready. The controllers follow a moment later.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	dir, err := os.MkdirTemp("", "podgate-lab-")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{Dir: dir, options: options}
	c.Audit = &Audit{path: c.file("audit.log")}
	for _, step := range []func(context.Context) error{c.configure, c.startEtcd, c.StartAPIServer, c.startControllers} {
		if err := step(ctx); err != nil {
			c.Stop()
			return nil, fmt.Errorf("starting the control plane: %w", err)
		}
	}
	return c, nil
}

// Stop kills the processes and removes Dir.
func (c *ControlPlane) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range []*proc.Process{c.controllers, c.apiServer, c.etcd} {
		if p != nil {
			p.Kill()
		}
	}
	_ = os.RemoveAll(c.Dir) // A leftover temporary directory harms nothing.
}

// StopAPIServer kills the API server. etcd keeps the data.
func (c *ControlPlane) StopAPIServer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.apiServer.Kill()
}

// StartAPIServer starts a stopped API server on its old address, and waits until it is ready.
func (c *ControlPlane) StartAPIServer(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var err error
	if c.apiServer, err = c.run("kube-apiserver", c.options.Version, c.apiServerFlags()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return c.apiServer.Await(ctx, func(ctx context.Context) error {
		return c.Clientset.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

// RestartAPIServer kills the API server and starts it again.
func (c *ControlPlane) RestartAPIServer(ctx context.Context) error {
	c.StopAPIServer()
	return c.StartAPIServer(ctx)
}

func (c *ControlPlane) configure(context.Context) error {
	if err := proc.FreeAddresses(&c.etcdAddr, &c.peerAddr, &c.apiAddr); err != nil {
		return err
	}
	ca, err := certs.Write(c.Dir)
	if err != nil {
		return err
	}
	c.Config = &rest.Config{
		Host:            "https://" + c.apiAddr,
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: ca},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	c.Kubeconfig = c.file("admin.kubeconfig")
	return errors.Join(
		os.WriteFile(c.file("tokens.csv"), []byte(c.Config.BearerToken+",admin,admin,system:masters\n"), 0o600),
		os.WriteFile(c.file("audit.yaml"), []byte(auditPolicy), 0o600),
		c.writeKubeconfig(c.Kubeconfig, c.Config.BearerToken),
		c.connect(),
	)
}

func (c *ControlPlane) startEtcd(ctx context.Context) (err error) {
	if c.etcd, err = c.run("etcd", c.options.EtcdVersion, c.etcdFlags()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return c.etcd.Await(ctx, proc.Answers(c.etcdAddr, "/health"))
}

func (c *ControlPlane) startControllers(context.Context) (err error) {
	c.controllers, err = c.run("kube-controller-manager", c.options.Version, c.controllerFlags())
	return err
}

func (c *ControlPlane) run(name, version string, flags []string) (*proc.Process, error) {
	path, err := tool.PathAt(name, version)
	if err != nil {
		return nil, err
	}
	// Fewer collections trade memory for CPU, which the programs under test need more.
	env := []string{"GOGC=300", "ETCD_UNSUPPORTED_ARCH=arm64"}
	return proc.Start(proc.Spec{Path: path, Args: flags, Env: env, Log: c.file(name + ".log")})
}

func (c *ControlPlane) file(name string) string { return filepath.Join(c.Dir, name) }
