package api

// Reasons that come from mistakes in a release, from zones, and from AWS Load Balancer Controller.
const (
	// ReasonBindingNotMade opens a gate.
	ReasonBindingNotMade Reason = "BindingNotMade"

	// These keep a gate closed.
	ReasonSelectorMatchesNothing Reason = "SelectorMatchesNothing"
	ReasonZoneShifted            Reason = "ZoneShifted"
	ReasonNotRegistered          Reason = "NotRegistered"

	// These appear only on Events.
	ReasonSelectorFlipped Reason = "SelectorFlipped"
	ReasonZoneEmpty       Reason = "ZoneEmpty"
)
