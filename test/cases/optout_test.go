package cases_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podgate/podgate/test/lab"
)

const optedOutLabel = "podgate.io/opted-out"

func (e env) awaitOptedOutLabel(want bool, pods ...*corev1.Pod) {
	e.T.Helper()
	for _, pod := range pods {
		e.awaitPod(pod, "the right labels", func() bool { return (pod.Labels[optedOutLabel] != "") == want })
	}
}

// However a namespace or a pod has opted out, its rollouts go on while podgate is down.
func TestNoWayToOptOutPauses(t *testing.T) {
	type way struct {
		// namespace is changed once the pods serve, and pod before they are made.
		namespace, pod lab.PodEdit
		// labelled is set if the selectors cannot see it.
		labelled bool
	}
	ways := map[string]way{
		"annotation":     {namespace: lab.Annotate(escapeLabel, "false"), labelled: true},
		"spelling":       {namespace: lab.Label(escapeLabel, "off"), labelled: true},
		"no-hold":        {namespace: lab.Annotate(lab.HoldAnnotation, "0m"), labelled: true},
		"capital":        {namespace: lab.Label(lab.InjectLabel, "Disabled"), labelled: true},
		"label":          {namespace: lab.Label(escapeLabel, "false")},
		"pod-annotation": {pod: lab.Annotate(escapeLabel, "No"), labelled: true},
		"pod-label":      {pod: lab.Label(escapeLabel, "false")},
	}
	e := newEnv(t)
	var workloads []pausable
	var unlabelled []string
	for name, way := range ways {
		e := e.in(name, lab.OptedIn())
		var edits []lab.PodEdit
		if way.pod != nil {
			edits = append(edits, way.pod)
		}
		web := e.pausableDeployment(name, edits...)
		if namespace := e.namespace(); way.namespace != nil {
			e.Edit(namespace, func() {
				edited := corev1.PodTemplateSpec{ObjectMeta: namespace.ObjectMeta}
				way.namespace(&edited)
				namespace.ObjectMeta = edited.ObjectMeta
			})
		}
		e.awaitOptedOutLabel(way.labelled, web.pods...)
		if workloads = append(workloads, web); !way.labelled {
			unlabelled = append(unlabelled, e.NS)
		}
	}
	e.Must(e.Podgate.Stop())
	for _, write := range e.KubeCalls(time.Time{}).Writes {
		if o := write.Object; o.Resource == "pods" && o.Subresource == "" && slices.Contains(unlabelled, o.Namespace) {
			t.Errorf("podgate changed a pod that the selectors leave out already: %s", write)
		}
	}
	for _, web := range workloads {
		web.change()
	}
	e.awaitMoved(workloads...)
}

// A namespace opts out, and in again while podgate is away: its rollouts pause as before.
func TestNamespaceThatOptsInAgainPauses(t *testing.T) {
	e := newEnv(t)
	db := e.pausableStatefulSet("db")
	e.annotate(e.namespace(), escapeLabel, "false")
	e.awaitOptedOutLabel(true, db.pods...)
	e.Must(e.Podgate.Stop())
	e.annotate(e.namespace(), escapeLabel, "true")
	e.start()
	e.awaitOptedOutLabel(false, db.pods...)
	e.Podgate.Kill()
	e.pause(db)
}
