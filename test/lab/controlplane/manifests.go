package controlplane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Decode splits YAML documents into objects.
func Decode(manifests []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests)); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("decoding manifests: %w", err)
		}
		if len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
}

// InstallCRDs creates the definitions that do not exist yet, and waits until all are served.
func (c *ControlPlane) InstallCRDs(ctx context.Context, manifests []byte) error {
	crds, err := Decode(manifests)
	if err != nil {
		return err
	}
	for _, crd := range crds {
		if err := client.IgnoreAlreadyExists(c.Client.Create(ctx, crd)); err != nil {
			return fmt.Errorf("creating %s: %w", crd.GetName(), err)
		}
		err := wait.PollUntilContextTimeout(ctx, pollPeriod, time.Minute, true, func(context.Context) (bool, error) {
			return c.serves(crd), nil
		})
		if err != nil {
			return fmt.Errorf("waiting for %s to be served: %w", crd.GetName(), err)
		}
	}
	return nil
}

// InstallCRDFiles is InstallCRDs for the files that match a pattern, of which there must be one.
func (c *ControlPlane) InstallCRDFiles(ctx context.Context, pattern string) error {
	files, _ := filepath.Glob(pattern)
	if len(files) == 0 {
		return fmt.Errorf("no CRD matches %q: give the directory in which the program's repository has them", pattern)
	}
	for _, file := range files {
		manifests, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if err := c.InstallCRDs(ctx, manifests); err != nil {
			return err
		}
	}
	return nil
}

func (c *ControlPlane) serves(crd *unstructured.Unstructured) bool {
	_, lists, _ := c.Clientset.Discovery().ServerGroupsAndResources() // A partial answer is polled again.
	for _, list := range lists {
		group, _, _ := strings.Cut(list.GroupVersion, "/")
		for _, resource := range list.APIResources {
			if resource.Name+"."+group == crd.GetName() {
				return true
			}
		}
	}
	return false
}
