// Package tool finds the repository and the pinned programs that hack/tool provides, so that a
// plain `go test` needs no preparation.
package tool

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Root returns the top of the repository that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("finding the repository: %w", err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "hack", "tool")); err == nil {
			return dir, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("hack/tool not found: run this from inside the podgate repository")
		}
		dir = parent
	}
}

// Path returns the path of a pinned program, fetching it on first use. K8S_VERSION in the
// environment chooses the version of the Kubernetes programs, and ETCD_VERSION that of etcd.
func Path(name string) (string, error) { return PathAt(name, "") }

// PathAt is Path for a given version of Kubernetes, such as "1.32.0", or of etcd. Empty means the
// default.
func PathAt(name, version string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	cmd := exec.Command(filepath.Join(root, "hack", "tool"), name)
	variable := "K8S_VERSION="
	if name == "etcd" {
		variable = "ETCD_VERSION="
	}
	if version != "" {
		cmd.Env = append(os.Environ(), variable+version)
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("getting %s: %w: %s", name, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}
