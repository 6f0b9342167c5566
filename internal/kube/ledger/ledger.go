// Package ledger stores which targets podgate registered, in one ConfigMap for each target group.
package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podgate/podgate/internal/api"
	"github.com/podgate/podgate/pkg/targetgroup"
)

// +kubebuilder:rbac:groups="",namespace=podgate-system,resources=configmaps,verbs=list;create;update;delete

const (
	dataKey  = "ledger.json"
	pageSize = 200
)

// ConfigMaps is the part of the client, for podgate's namespace, that a Ledger calls.
type ConfigMaps interface {
	List(context.Context, metav1.ListOptions) (*corev1.ConfigMapList, error)
	Create(context.Context, *corev1.ConfigMap, metav1.CreateOptions) (*corev1.ConfigMap, error)
	Update(context.Context, *corev1.ConfigMap, metav1.UpdateOptions) (*corev1.ConfigMap, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
}

// Ledger implements [targetgroup.Ledger]. Call Load first. Only the leader may write.
type Ledger struct {
	client ConfigMaps
	// unreadable has the ConfigMaps that must not be overwritten, since they say what is ours.
	unreadable map[string]error
}

// New returns a Ledger.
func New(client ConfigMaps) *Ledger { return &Ledger{client: client} }

// Name returns the name of a group's ConfigMap.
func Name(arn string) string {
	sum := sha256.Sum256([]byte(arn))
	return "podgate-" + hex.EncodeToString(sum[:12])
}

// Load reads every record from the API server. One that cannot be read is logged and left as it
// is, and its group takes no new target.
func (l *Ledger) Load(ctx context.Context) (records []targetgroup.Record, err error) {
	l.unreadable = map[string]error{}
	for options := (metav1.ListOptions{LabelSelector: api.LabelLedger, Limit: pageSize}); ; {
		page, err := l.client.List(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("cannot list the ledger: %w", err)
		}
		for i := range page.Items {
			name := page.Items[i].Name
			if r, err := Decode(page.Items[i].Data); err != nil {
				l.unreadable[name] = fmt.Errorf("ConfigMap %s: %w", name, err)
				logr.FromContextOrDiscard(ctx).Error(l.unreadable[name], "Cannot read a ledger record")
			} else if name == Name(r.ARN) { // Any other is somebody's copy.
				records = append(records, r)
			}
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return records, nil
		}
	}
}

// Save replaces a group's record.
func (l *Ledger) Save(ctx context.Context, r targetgroup.Record) error {
	if err := l.unreadable[Name(r.ARN)]; err != nil {
		return err
	}
	text, err := encode(r)
	if err != nil {
		return err
	}
	cm := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: Name(r.ARN), Labels: map[string]string{api.LabelLedger: "targets"}},
		Data:       map[string]string{dataKey: text},
	}
	if _, err = l.client.Update(ctx, cm, metav1.UpdateOptions{FieldManager: api.Name}); apierrors.IsNotFound(err) {
		_, err = l.client.Create(ctx, cm, metav1.CreateOptions{FieldManager: api.Name})
	}
	return err
}

// Delete removes a group's record, if it has one.
func (l *Ledger) Delete(ctx context.Context, arn string) error {
	if _, unreadable := l.unreadable[Name(arn)]; unreadable {
		return nil
	}
	if err := l.client.Delete(ctx, Name(arn), metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
