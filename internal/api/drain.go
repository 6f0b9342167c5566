package api

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// AnnotationDrain set to false opts a pod or a namespace out of the drain. It works as a label too.
	AnnotationDrain = "podgate.io/drain"
	// LabelDraining marks a pod that podgate will delete. Its value is the DrainPhase.
	LabelDraining = "podgate.io/draining"
	// AnnotationDrainState is a [Drain], as JSON.
	AnnotationDrainState = "podgate.io/drain-state"
	// AnnotationBehind is on podgate's Lease. It lists the namespaces whose deregistrations are late, or is "*".
	AnnotationBehind = "podgate.io/deregistration-behind"

	// DrainWebhookSuffix ends the names of the webhooks that can start a drain.
	DrainWebhookSuffix = ".drain.podgate.io"
	// PauseWebhook is the webhook that stops rollouts while podgate is down.
	PauseWebhook = "rollout.pause.podgate.io"
)

// The Events of a drain.
const (
	ReasonDrainStarted    Reason = "DrainStarted"
	ReasonDrained         Reason = "Drained"
	ReasonDrainTimedOut   Reason = "DrainTimedOut"
	ReasonDrainIncomplete Reason = "DrainIncomplete"
)

// Why the webhook gives a container no hold.
const (
	ReasonOwnPreStopKept Reason = "OwnPreStopKept"
	ReasonNoHold         Reason = "NoHold"
)

// DrainPhase is how far a drain has come. It only moves forward.
type DrainPhase string

// The phases, in order.
const (
	// DrainWaiting pods are still targets. They wait for a successor, and for their turn.
	DrainWaiting DrainPhase = "waiting"
	// DrainDeregistering pods wait until they are seen to be out of every group.
	DrainDeregistering DrainPhase = "deregistering"
	// DrainHolding pods wait out the load balancer's lag.
	DrainHolding DrainPhase = "holding"
	// DrainDone pods may be deleted by anybody. The API server no longer asks podgate about them.
	DrainDone DrainPhase = "done"
)

// DrainCause is why a pod's hold does not cover it.
type DrainCause string

// The causes.
const (
	CauseShortHold  DrainCause = "ShortHold"
	CauseBacklog    DrainCause = "DeregistrationBehind"
	CauseLastTarget DrainCause = "LastTarget"
)

// DrainOutcome is how a drain ended.
type DrainOutcome string

// The outcomes. Requests may have failed in all but the first three.
const (
	OutcomeDrained     DrainOutcome = "Drained"
	OutcomeNoTarget    DrainOutcome = "NoTarget"
	OutcomeHeld        DrainOutcome = "Held"
	OutcomeNoSuccessor DrainOutcome = "NoSuccessor"
	OutcomeUnprotected DrainOutcome = "Unprotected"
	OutcomeCutShort    DrainOutcome = "CutShort"
	OutcomeTimedOut    DrainOutcome = "TimedOut"
)

// Caller is the kind of request that asks a pod to leave.
type Caller string

// The callers.
const (
	// ByOwner is a delete by the pod's controller, which retries and must never be kept waiting.
	ByOwner Caller = "owner"
	// ByEviction is an eviction, whose caller waits for the pod to go.
	ByEviction Caller = "eviction"
	// ByClient is a delete by a person or a script, which does not retry.
	ByClient Caller = "client"
	// BySystem is a delete that is never put off, such as the kubelet's or the garbage collector's.
	BySystem Caller = "system"
)

// Drain is all that is remembered of one pod's drain.
type Drain struct {
	// UID is the pod's, so that a copy of the pod inherits no drain.
	UID types.UID `json:"uid"`
	// Installation is the namespace of the podgate that started the drain.
	Installation string     `json:"installation,omitempty"`
	Phase        DrainPhase `json:"phase"`
	Cause        DrainCause `json:"cause"`
	By           Caller     `json:"by"`
	User         string     `json:"user,omitempty"`
	// Grace is the caller's grace period, if it gave one.
	Grace    *int64    `json:"gracePeriodSeconds,omitempty"`
	Asked    time.Time `json:"asked"`
	Deadline time.Time `json:"deadline"`
	// Awaited is when a client last began to wait for the drain, to delete the pod itself afterwards.
	Awaited time.Time `json:"awaited,omitzero"`
	// WaitSeconds is the part of the hold that the pod's own sleep lacks.
	WaitSeconds int64 `json:"waitSeconds"`
	// Parted is set if the pod was taken out of its ReplicaSet, and Successor if it stays a target
	// for as long as no other is healthy.
	Parted    bool `json:"parted,omitempty"`
	Successor bool `json:"successor,omitempty"`
	// Handover is set if the pod stays in the groups of a Service that has been turned to another
	// revision, until that is healthy.
	Handover bool `json:"handover,omitempty"`
	// NodeEnds is set if the deadline is the last moment that leaves the pod its grace period on its node.
	NodeEnds bool `json:"nodeEnds,omitempty"`
	// Set names the ReplicaSet that the pod was parted from.
	Set string `json:"replicaSet,omitempty"`
	// Emptied is a ReplicaSet whose pods are all due to leave, and so are no successors.
	Emptied types.UID `json:"emptied,omitempty"`
	// Removed has the labels that were taken off the pod to get it out of its Services.
	Removed map[string]string `json:"removedLabels,omitempty"`
	// DeleteAt is set from DrainHolding on.
	DeleteAt time.Time    `json:"deleteAt,omitzero"`
	Outcome  DrainOutcome `json:"outcome,omitempty"`
	// Unfinished is the phase in which the drain timed out.
	Unfinished DrainPhase `json:"unfinished,omitempty"`
}

// ParseDrain returns the drain of the pod with this UID, or nil if it has none. A forced delete is
// never put off, so a drain that would end in one is not podgate's.
func ParseDrain(annotations map[string]string, uid types.UID) *Drain {
	text, found := annotations[AnnotationDrainState]
	if !found {
		return nil
	}
	d := &Drain{}
	if json.Unmarshal([]byte(text), d) != nil || d.UID != uid || d.Asked.IsZero() || d.Grace != nil && *d.Grace <= 0 {
		return nil
	}
	return d
}

// Encode returns the value of AnnotationDrainState.
func (d *Drain) Encode() string {
	text, _ := json.Marshal(d) // It is plain data, which always encodes.
	return string(text)
}

// Wait is WaitSeconds.
func (d *Drain) Wait() time.Duration { return time.Duration(d.WaitSeconds) * time.Second }

// Withdrawn reports whether the pod, which may have no drain, must be out of its groups.
func (d *Drain) Withdrawn() bool { return d != nil && d.Phase != DrainWaiting }

// OptsOutOfDrain reads AnnotationDrain from the first of the maps in which it is true or false.
func OptsOutOfDrain(nearestFirst ...map[string]string) bool {
	for _, m := range nearestFirst {
		if value, found := m[AnnotationDrain]; found {
			if on, err := parseBool(value); err == nil {
				return !on
			}
		}
	}
	return false
}
