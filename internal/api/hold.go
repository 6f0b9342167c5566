package api

// AnnotationHoldRefused marks a pod that has no hold because the cluster refused one that had.
const AnnotationHoldRefused = "podgate.io/hold-refused"

// ReasonHoldRefused reports such a pod.
const ReasonHoldRefused Reason = "HoldRefused"
