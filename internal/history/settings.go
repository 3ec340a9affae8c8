package history

import (
	"go/version"
	"slices"
	"strconv"
	"strings"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/goversion"
	"github.com/workbench/workbench/internal/history/timeseries"
)

type setting struct {
	Stamp
	event.Setting
}

// goVersion is kept as a setting because it is text that can change with a restart.
const goVersion event.SettingName = "go-version"

func (t *target) addSetting(s event.Setting) {
	if current, ok := findSetting(t.settings, s.Name); ok && current.Value == s.Value {
		return
	}
	t.settings = append(t.settings, setting{t.now, s})
	metric := findSettingMetric(s.Name)
	if s.Value == "" {
		delete(t.series, seriesKey{metric, Source(s.Origin)})
	}
	if value, err := strconv.ParseFloat(s.Value, 64); err == nil && metric != "" {
		source := Source(s.Origin)
		if !source.IsDeclared() {
			source = "flag"
		}
		t.addPoint(metric, source, Point{Value: value})
	}
}

func findSetting(settings []setting, name event.SettingName) (event.Setting, bool) {
	for _, s := range slices.Backward(settings) {
		if s.Name == name {
			return s.Setting, true
		}
	}
	return event.Setting{}, false
}

// Setting returns a setting's value, or "" if it has none.
func (s *Snapshot) Setting(name event.SettingName) string {
	found, _ := findSetting(timeseries.SliceUntil(s.settings, s.At), name)
	return found.Value
}

// SettingNames lists, in order, the names of the settings that start with prefix.
func (s *Snapshot) SettingNames(prefix string) (names []event.SettingName) {
	for _, setting := range timeseries.SliceUntil(s.settings, s.At) {
		if strings.HasPrefix(string(setting.Name), prefix) {
			names = append(names, setting.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// NumericSetting returns the value of a setting that is a number.
func (s *Snapshot) NumericSetting(name event.SettingName) (float64, bool) {
	text := s.Setting(name)
	if text == "" {
		return 0, false
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil
}

// GoVersion returns the target's Go version, such as "go1.26.8", or "" if it is unknown.
func (s *Snapshot) GoVersion() string { return s.Setting(goVersion) }

// IsGoBefore reports whether the target is known to run a Go version older than release, such as "go1.23".
func (s *Snapshot) IsGoBefore(release string) bool {
	currentValue := goversion.Parse(s.GoVersion())
	return currentValue != "" && version.Compare(currentValue, release) < 0
}

// Answer is a dated answer to a checklist item.
type Answer struct {
	Stamp
	event.Answer
}

// Answer returns the current answer to a checklist item. An answer applies to the whole incident, so it does not
// depend on the snapshot's time.
func (s *Snapshot) Answer(item string) (Answer, bool) {
	for _, a := range slices.Backward(s.answers) {
		if a.Item == item {
			return a, a.Reply != event.Withdrawn
		}
	}
	return Answer{}, false
}

// Notes lists every note, in the order written.
func (s *Snapshot) Notes() []event.Note { return slices.Clip(s.notes) }
