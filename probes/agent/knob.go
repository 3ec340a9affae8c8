package agent

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// The names of the runtime's knobs. A pool's knobs are named "<pool>.<setting>".
const (
	GOGC         = "gogc"
	GOMEMLIMIT   = "gomemlimit"
	GOMAXPROCS   = "gomaxprocs"
	MutexProfile = "mutex-profile" // one contention in this many is recorded
	BlockProfile = "block-profile" // one wait is recorded for this much time spent blocked
)

// Knob is a setting that can change while the service runs. Its values are text; see Parse and Format.
type Knob struct {
	Name  string   `json:"name"`
	Help  string   `json:"help,omitempty"`
	Type  KnobType `json:"type"`
	Value string   `json:"value"`
	// Original is the value that the service itself chose. It is never out of bounds.
	Original string `json:"original"`
	Min      string `json:"min"`
	Max      string `json:"max"`
	// AllowsOff means that "off" is accepted too.
	AllowsOff bool `json:"allows_off,omitempty"`
	// Version rises whenever the value or the lease changes. A proposal must quote it.
	Version uint64 `json:"version"`
	Pool    string `json:"pool,omitempty"`
	Role    Role   `json:"role,omitempty"`
	// Risk says how turning this knob on could harm this target. Doing so needs Proposal.AcceptRisk.
	Risk string `json:"risk,omitempty"`
	// ChangedBy is the operator who set the present value. It is empty if the service did.
	ChangedBy string `json:"changed_by,omitempty"`
	// Lease is set while the knob is on trial.
	Lease *Lease `json:"lease,omitempty"`
}

// Lease is an operator's hold on a knob.
type Lease struct {
	Change      string  `json:"change"`
	Holder      string  `json:"holder"`
	SecondsLeft float64 `json:"seconds_left"`
}

// Role says what a knob does for its pool.
type Role string

// The roles.
const (
	RoleSize  Role = "size" // connections, workers or slots
	RoleIdle  Role = "idle"
	RoleRate  Role = "rate"
	RoleBurst Role = "burst"
	RoleQueue Role = "queue"
)

// KnobType says how a knob's values are formatted.
type KnobType string

// The types.
const (
	Integer  KnobType = "integer"  // 400
	Number   KnobType = "number"   // 2.5
	Bytes    KnobType = "bytes"    // 512MiB
	Duration KnobType = "duration" // 250ms
	Bool     KnobType = "bool"     // true
)

// sizeUnits is ordered so that no suffix comes after one that it ends in.
var sizeUnits = []struct {
	suffix string
	bytes  float64
}{
	{"TiB", 1 << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10},
	{"Ti", 1 << 40}, {"Gi", 1 << 30}, {"Mi", 1 << 20}, {"Ki", 1 << 10},
	{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"KB", 1e3},
	{"T", 1e12}, {"G", 1e9}, {"M", 1e6}, {"K", 1e3}, {"B", 1},
}

// Parse reads a value as a count, bytes or seconds. "off" and "unlimited" are +Inf; true and false are 1
// and 0. It does not check the bounds.
func (k Knob) Parse(text string) (float64, error) {
	token := strings.ToLower(strings.TrimSpace(text))
	if k.Type != Bool && (token == "off" || token == "unlimited") {
		return math.Inf(1), nil
	}
	v, ok := parseNumber(token)
	example := "a number"
	switch k.Type {
	case Integer:
		ok, example = ok && v == math.Trunc(v), "a whole number"
	case Bytes:
		v, ok = parseSize(token)
		example = "a size such as 512MiB"
	case Duration:
		d, err := time.ParseDuration(strings.ReplaceAll(token, " ", ""))
		v, ok, example = d.Seconds(), err == nil, "a duration such as 250ms"
	case Bool:
		v, ok = map[string]float64{"true": 1, "on": 1, "1": 1, "false": 0, "off": 0, "0": 0}[token]
		example = "true or false"
	}
	if !ok {
		return 0, fmt.Errorf("%s must be %s, not %q", k.Name, example, text)
	}
	return v, nil
}

// Format returns the text that Parse converts back to v. The runtime's knobs use the syntax of their environment
// variables.
func (k Knob) Format(v float64) string {
	switch {
	case math.IsInf(v, 1) && k.AllowsOff:
		return "off"
	case math.IsInf(v, 1):
		return "unlimited"
	case k.Type == Bytes:
		return formatSize(math.Round(v))
	case k.Type == Duration:
		return convertSecondsToDuration(v).String()
	case k.Type == Bool:
		return strconv.FormatBool(v != 0)
	case k.Type == Integer:
		v = math.Round(v)
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}

func parseNumber(text string) (float64, bool) {
	v, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return v, err == nil && isFinite(v)
}

func parseSize(lower string) (float64, bool) {
	for _, unit := range sizeUnits {
		if number, found := strings.CutSuffix(lower, strings.ToLower(unit.suffix)); found {
			v, ok := parseNumber(number)
			return math.Round(v * unit.bytes), ok && isFinite(v*unit.bytes)
		}
	}
	v, ok := parseNumber(lower)
	return math.Round(v), ok
}

func formatSize(v float64) string {
	for _, unit := range sizeUnits[:4] {
		if v != 0 && math.Mod(v, unit.bytes) == 0 {
			return strconv.FormatFloat(v/unit.bytes, 'f', 0, 64) + unit.suffix
		}
	}
	return strconv.FormatFloat(v, 'f', 0, 64) + "B"
}

func convertSecondsToDuration(seconds float64) time.Duration {
	return time.Duration(math.Round(seconds * 1e9))
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
