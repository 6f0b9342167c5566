// Package problem is the one form of what podgate has to tell. Events, conditions, metrics and the
// commands all render a [Problem].
package problem

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Annotation carries a Problem as JSON on the Event or pod whose message renders it.
const Annotation = "podgate.io/problem"

// Reason is a stable, machine-readable cause. Package api lists them.
type Reason string

// Problem stays equal for as long as its cause lasts, so that it is told only once.
type Problem struct {
	Reason Reason `json:"reason"`
	// Subject is the object at fault, as kind/name, where that is not the object that is told.
	Subject string `json:"subject,omitempty"`
	Cause   string `json:"cause"`
	// Fix is empty if there is nothing to do.
	Fix string `json:"fix,omitempty"`
}

// New returns a Problem with its cause.
func New(reason Reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Cause: fmt.Sprintf(format, args...)}
}

// WithFix returns a copy that says what to do.
func (p Problem) WithFix(format string, args ...any) *Problem {
	p.Fix = fmt.Sprintf(format, args...)
	return &p
}

// Of returns the Problem in an error, or else one with the error as its cause.
func Of(err error) Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return *p
	}
	return Problem{Cause: err.Error()}
}

// Wrap says where an error happened, and keeps its fix.
func Wrap(reason Reason, err error, format string, args ...any) *Problem {
	inner := Of(err)
	return &Problem{Reason: reason, Cause: fmt.Sprintf(format, args...) + ": " + inner.Cause, Fix: inner.Fix}
}

// Message renders "subject: cause: fix", without the parts that are empty.
func (p Problem) Message() string {
	message := p.Cause
	if p.Subject != "" {
		message = p.Subject + ": " + message
	}
	if p.Fix != "" {
		message += ": " + p.Fix
	}
	return message
}

// And returns one Problem that renders as both, in order.
func (p Problem) And(next Problem) Problem {
	p.Cause = Problem{Cause: p.Cause, Fix: p.Fix}.Message() + "; " + next.WithFix("").Message()
	p.Fix = next.Fix
	return p
}

// Error returns the Message.
func (p *Problem) Error() string { return p.Message() }

// Encode returns the value of Annotation.
func (p Problem) Encode() string {
	text, _ := json.Marshal(p) // Strings always encode.
	return string(text)
}

// Decode returns the Problem behind a condition or an Event. Unless the annotations have the one
// that renders as this message, the whole message is the cause.
func Decode(reason Reason, message string, annotations map[string]string) Problem {
	var p Problem
	if json.Unmarshal([]byte(annotations[Annotation]), &p) != nil || p.Reason != reason || p.Message() != message {
		return Problem{Reason: reason, Cause: message}
	}
	return p
}
