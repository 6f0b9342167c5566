package controlplane

import (
	"cmp"
	"net"
	"os"

	"k8s.io/apimachinery/pkg/util/version"
)

func (c *ControlPlane) etcdFlags() []string {
	clients, peers := "http://"+c.etcdAddr, "http://"+c.peerAddr
	return []string{
		"--data-dir=" + c.file("etcd"),
		"--listen-client-urls=" + clients,
		"--advertise-client-urls=" + clients,
		"--listen-peer-urls=" + peers,
		"--initial-advertise-peer-urls=" + peers,
		"--initial-cluster=default=" + peers,
		"--unsafe-no-fsync",
	}
}

func (c *ControlPlane) apiServerFlags() []string {
	host, port, _ := net.SplitHostPort(c.apiAddr)
	flags := []string{
		"--etcd-servers=http://" + c.etcdAddr,
		"--bind-address=" + host,
		"--advertise-address=" + host,
		"--secure-port=" + port,
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=" + c.file("tls.crt"),
		"--tls-private-key-file=" + c.file("tls.key"),
		"--token-auth-file=" + c.file("tokens.csv"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.file("tls.key"),
		"--service-account-signing-key-file=" + c.file("tls.key"),
		"--service-cluster-ip-range=172.20.0.0/16,fd00:20::/108",
		// Both plugins wait for controllers that the lab does not run.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		"--enable-priority-and-fairness=false",
		"--audit-policy-file=" + c.file("audit.yaml"),
		"--audit-log-path=" + c.file("audit.log"),
		"--audit-log-maxsize=10000",
	}
	if c.atLeast("1.34") {
		// The estimate serves only priority and fairness, which is off, and floods the log with OldEtcd.
		flags = append(flags, "--feature-gates=SizeBasedListCostEstimate=false")
	}
	return append(flags, c.options.APIServerFlags...)
}

func (c *ControlPlane) atLeast(minimum string) bool {
	chosen, err := version.ParseGeneric(cmp.Or(c.options.Version, os.Getenv("K8S_VERSION")))
	return err != nil || chosen.AtLeast(version.MustParseGeneric(minimum))
}

func (c *ControlPlane) controllerFlags() []string {
	return []string{
		"--kubeconfig=" + c.Kubeconfig,
		"--controllers=deployment,replicaset,statefulset,daemonset,job,endpointslice,disruption,garbagecollector,namespace,resourcequota",
		// A webhook tells the controllers apart by their accounts, as in a real cluster.
		"--use-service-account-credentials",
		"--leader-elect=false",
		"--secure-port=0",
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
	}
}
