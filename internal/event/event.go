// Package event defines the one type that flows from probes, files and replays to everything else.
package event

import "time"

// Event is one thing that happened during an incident. Exactly one of its pointers is set.
type Event struct {
	// Time is when it ended. Nothing downstream reads the clock.
	Time time.Time `json:"time"`
	// Target is empty for an event that concerns every target.
	Target string `json:"target,omitempty"`
	// Run counts the target's processes from 1. History sets it.
	Run int `json:"run,omitempty"`
	// ClockStep is set on the first event after the wall clock stepped back. It has been added to Time, here and in
	// every later event, so that time never runs backwards.
	ClockStep time.Duration `json:"clock_step,omitempty"`

	Capture *Capture `json:"capture,omitempty"`
	Answer  *Answer  `json:"answer,omitempty"`
	Note    *Note    `json:"note,omitempty"`
	Setting *Setting `json:"setting,omitempty"`
	Change  *Change  `json:"change,omitempty"`
	Listing *Listing `json:"listing,omitempty"`
}

// Reply is an engineer's response to a checklist item.
type Reply string

// The replies. Withdrawn cancels an earlier one.
const (
	Yes       Reply = "yes"
	No        Reply = "no"
	Waived    Reply = "waived"
	Withdrawn Reply = "withdrawn"
)

// Answer is an engineer's reply to a checklist item. Text is the reason, which a waiver must have.
type Answer struct {
	Item  string `json:"item"`
	Reply Reply  `json:"reply"`
	Text  string `json:"text,omitempty"`
}

// Note is an engineer's remark, pinned to a moment and, if Item is set, to a checklist item.
type Note struct {
	At   time.Time `json:"at"`
	Item string    `json:"item,omitempty"`
	Text string    `json:"text"`
}
