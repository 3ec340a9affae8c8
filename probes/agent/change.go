package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"
)

// TokenHeader carries the write token. It is not Authorization, which a reverse proxy may use.
const TokenHeader = "Workbench-Write-Token"

// The bounds of a trial's length.
const (
	MinTTL = time.Second
	MaxTTL = 24 * time.Hour
)

// Proposal is the body of a POST to "set". Its knobs change together or not at all.
type Proposal struct {
	Protocol int `json:"protocol"`
	// ID is unique to this change. Sending it again changes nothing more.
	ID string `json:"id"`
	// Instance is that of the report which the versions came from.
	Instance   string       `json:"instance"`
	Operator   string       `json:"operator"`
	TTLSeconds float64      `json:"ttl_seconds"`
	Knobs      []Assignment `json:"knobs"`
	// AcceptRisk means that the operator has seen each knob's Risk and agreed.
	AcceptRisk bool `json:"accept_risk,omitempty"`
}

// Assignment gives a knob an absolute value, provided that it is still at the version last seen.
type Assignment struct {
	Name    string `json:"name"`
	Value   string `json:"value"`
	Version uint64 `json:"version"`
}

// Fingerprint identifies the proposal's content, whatever its ID and the order of its knobs.
func (p Proposal) Fingerprint() string {
	knobs := make([]string, len(p.Knobs))
	for i, k := range p.Knobs {
		knobs[i] = fmt.Sprintf("%q %q %d", k.Name, k.Value, k.Version)
	}
	slices.Sort(knobs)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %v %t %q", p.Instance, p.Operator, p.TTLSeconds, p.AcceptRisk, knobs))
	return hex.EncodeToString(sum[:12])
}

// Decision is the body of a POST to "keep" or "undo".
type Decision struct {
	Protocol int `json:"protocol"`
	// ID is the change's.
	ID       string `json:"id"`
	Operator string `json:"operator"`
	// Force undoes another operator's trial. Nobody can keep one.
	Force bool `json:"force,omitempty"`
}

// State is a change's lifecycle state. Every state but OnTrial is final.
type State string

// The states.
const (
	OnTrial State = "on-trial"
	Kept    State = "kept"
	Undone  State = "undone"
	Expired State = "expired"
)

// Change is a proposal that the agent accepted. Its times are on the target's clock.
type Change struct {
	ID          string       `json:"id"`
	Fingerprint string       `json:"fingerprint"`
	State       State        `json:"state"`
	Operator    string       `json:"operator"`
	Knobs       []KnobChange `json:"knobs"`
	Applied     time.Time    `json:"applied"`
	// SecondsLeft is 0, and Ended is set, once the trial is over.
	SecondsLeft float64    `json:"seconds_left,omitempty"`
	Ended       *time.Time `json:"ended,omitempty"`
	// ReplacedBy names the same operator's later change that took over this one's knobs and so undid it.
	ReplacedBy string `json:"replaced_by,omitempty"`
	// Problem says why a value could not be restored. The agent retries every second.
	Problem string `json:"problem,omitempty"`
}

// KnobChange is one knob's part in a change. From is the value that an undo restores.
type KnobChange struct {
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"`
}

// Reply is the response to a write. Exactly one of its pointers is set.
type Reply struct {
	Protocol int      `json:"protocol"`
	Change   *Change  `json:"change,omitempty"`
	Refusal  *Refusal `json:"refusal,omitempty"`
}

// Refusal says why the agent did not do what was asked.
type Refusal struct {
	Code   RefusalCode `json:"code"`
	Reason string      `json:"reason"`
}

func (r *Refusal) Error() string { return r.Reason }

// RefusalCode classifies refusals by what a client can do about them.
type RefusalCode string

// The refusal codes.
const (
	ReadOnly    RefusalCode = "read-only" // the service gave the agent no token
	BadToken    RefusalCode = "bad-token"
	Malformed   RefusalCode = "malformed"
	Unknown     RefusalCode = "unknown" // no such knob or change
	OutOfBounds RefusalCode = "out-of-bounds"
	Unsafe      RefusalCode = "unsafe" // it would thrash, run out of memory or be impossible to undo
	Risky       RefusalCode = "risky"  // it needs AcceptRisk
	Stale       RefusalCode = "stale"  // the version or the instance has changed
	Held        RefusalCode = "held"   // a trial holds the knob
	ReusedID    RefusalCode = "reused-id"
	Ended       RefusalCode = "ended"  // the trial has already ended the other way
	Failed      RefusalCode = "failed" // the service's own code refused, panicked or hung
)

func newRefusal(code RefusalCode, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Reason: fmt.Sprintf(format, args...)}
}
