package api

// The drain's mutating webhooks.
const (
	// SliceWebhook marks a draining pod's endpoints as terminating.
	SliceWebhook = "slice.podgate.io"
	// DeferWebhook makes an eviction succeed and do nothing, for an evictor that would not ask again.
	DeferWebhook = "defer.eviction.podgate.io"
)
