package api

const (
	// ReasonForeignLedger reports a ledger record that another cluster or installation wrote.
	ReasonForeignLedger Reason = "ForeignLedger"
	// ReasonGroupShared reports an exclusive group in which somebody else registers targets too.
	ReasonGroupShared Reason = "GroupShared"
	// ReasonObjectTooLarge reports an object of which the cache keeps only a part.
	ReasonObjectTooLarge Reason = "ObjectTooLarge"
)
