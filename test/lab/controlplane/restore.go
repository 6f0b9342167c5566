package controlplane

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

type etcdOperation struct {
	Put etcdPut `json:"requestPut"`
}

type etcdPut struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

// RestorePods writes pods, status included, straight into etcd, as restoring a backup would. That
// takes seconds for 10,000 pods where the API takes minutes. Nothing admits or validates them, so
// copy them from a pod that the API server made.
func (c *ControlPlane) RestorePods(ctx context.Context, pods []*corev1.Pod) error {
	codec := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
	for batch := range slices.Chunk(pods, 50) {
		var operations []etcdOperation
		for _, pod := range batch {
			pod.ResourceVersion = ""
			value, err := runtime.Encode(codec, pod)
			if err != nil {
				return err
			}
			key := "/registry/pods/" + pod.Namespace + "/" + pod.Name
			operations = append(operations, etcdOperation{etcdPut{Key: []byte(key), Value: value}})
		}
		if err := c.transact(ctx, operations); err != nil {
			return fmt.Errorf("restoring pods: %w", err)
		}
	}
	return nil
}

func (c *ControlPlane) transact(ctx context.Context, operations []etcdOperation) error {
	body, err := json.Marshal(map[string][]etcdOperation{"success": operations})
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.etcdAddr+"/v3/kv/txn", bytes.NewReader(body))
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("etcd answered %s: %s", resp.Status, reply)
	}
	return err
}
