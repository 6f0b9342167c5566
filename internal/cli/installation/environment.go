package installation

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/internal/cli/kube"
)

// environment has those of a container's variables that are literal or in a readable ConfigMap.
type environment map[string]string

func environmentOf(ctx context.Context, client *kube.Client, namespace string, c *corev1.Container) environment {
	data := func(name string) map[string]string {
		configMap, err := client.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil
		}
		return configMap.Data
	}
	env := environment{}
	for _, from := range c.EnvFrom {
		if from.ConfigMapRef != nil {
			for key, value := range data(from.ConfigMapRef.Name) {
				env[from.Prefix+key] = value
			}
		}
	}
	for _, v := range c.Env {
		env[v.Name] = v.Value
		if v.ValueFrom != nil && v.ValueFrom.ConfigMapKeyRef != nil {
			env[v.Name] = data(v.ValueFrom.ConfigMapKeyRef.Name)[v.ValueFrom.ConfigMapKeyRef.Key]
		}
	}
	return env
}

// expand replaces $(NAME), as the kubelet does. A flag whose value stays unknown is left out.
func (e environment) expand(args []string) (expanded []string) {
	for _, arg := range args {
		for name, value := range e {
			arg = strings.ReplaceAll(arg, "$("+name+")", value)
		}
		switch {
		case !strings.Contains(arg, "$("):
			expanded = append(expanded, arg)
		case !strings.HasPrefix(arg, "--"):
			expanded = append(expanded, "") // It is the value of the flag before.
		}
	}
	return expanded
}
