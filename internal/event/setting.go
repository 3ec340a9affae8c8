package event

// Setting is a value from a flag, the config file or the target's pod. Settings are events so that a replay uses
// the same values.
type Setting struct {
	Name SettingName `json:"name"`
	// Value is in base units if it is a number: cores, bytes, seconds or a fraction of 1. An empty Value clears the
	// setting.
	Value string `json:"value"`
	// Origin is shown as the value's source: "flag", "config", "pod", "environment" or "executable".
	Origin string `json:"origin,omitempty"`
}

// SettingName names a setting.
type SettingName string

// The settings.
const (
	CPUs         SettingName = "cpus"
	MemoryLimit  SettingName = "memory-limit" // the container's, not GOMEMLIMIT
	Budget       SettingName = "budget"       // a fraction of the target's CPU capacity
	GOGC         SettingName = "gogc"         // percent, or -1 for off
	GOMEMLIMIT   SettingName = "gomemlimit"
	GOMAXPROCS   SettingName = "gomaxprocs"
	Restarts     SettingName = "restarts"       // as the supervisor counts them
	LastExit     SettingName = "last-exit"      // why the previous run ended, such as OOMKilled
	LastRunStart SettingName = "last-run-began" // in Unix seconds, by the supervisor's clock
	LastRunEnd   SettingName = "last-run-ended"
	Version      SettingName = "version" // the service's own, such as an image tag
)

// Threshold names the setting that overrides one of diagnosis's thresholds.
func Threshold(name string) SettingName { return SettingName("threshold." + name) }
