package api

// ReasonForeignLedger reports a ledger record that another cluster or installation wrote.
const ReasonForeignLedger Reason = "ForeignLedger"
