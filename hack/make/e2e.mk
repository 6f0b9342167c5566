.PHONY: e2e test-certmanager test-versions

host_arch = $(shell go env GOHOSTARCH)
install_test = PODGATE_BIN=$(CURDIR)/bin/linux-$(host_arch)/podgate $(STATIC) go test -count 1 -v ./test/install

e2e: bin/image ## Run the image and the chart on a real one-node cluster (as root, or with SUDO=sudo)
	$(SUDO) test/e2e/cluster/host.sh
	$(MAKE) bin/linux-$(host_arch)/podgate
	$(STATIC) go build -o out/e2e/app ./test/e2e/app
	$(STATIC) go test -c -tags e2e -ldflags '-s -w' -o out/e2e/e2e.test ./test/e2e
	bin/image -name localhost/podgate:e2e -output out/e2e/podgate.tar bin/linux-$(host_arch)/podgate
	bin/image -name localhost/app:e2e -output out/e2e/app.tar out/e2e/app
	tools=$$(for name in etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy kubeadm kubectl helm; do hack/tool $$name || exit; done); \
	mkdir -p out/e2e/tools && while read -r path; do ln -sf "$$path" out/e2e/tools/; done <<<"$$tools"
	$(SUDO) test/e2e/cluster/run.sh out/e2e out/e2e/e2e.test -test.v -test.timeout 15m $(E2E_FLAGS)

test-certmanager: bin/linux-$(host_arch)/podgate ## Test the chart against cert-manager's real controllers
	$(STATIC) go build -C test/certmanager -ldflags '-s -w' -o $(CURDIR)/bin/certmanager .
	CERT_MANAGER_BIN=$(CURDIR)/bin/certmanager \
	CERT_MANAGER_CRDS=$$(go list -C test/certmanager -m -f '{{.Dir}}' github.com/cert-manager/cert-manager)/deploy/crds \
		$(install_test) -run TestCertManager

test-versions: bin/linux-$(host_arch)/podgate ## Run a rollout and the chart on the oldest supported Kubernetes versions
	for version in 1.29.4 1.30.3; do K8S_VERSION=$$version $(install_test) -run TestVersion; done
