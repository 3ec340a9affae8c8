package incident

import (
	"fmt"
	"time"

	"github.com/workbench/workbench/internal/units"
)

// addClockStep records that the wall clock stepped back just before the event with the corrected time at.
func (l *Log) addClockStep(at time.Time, step time.Duration) {
	l.clockOffset += step
	l.Notices = append(l.Notices,
		fmt.Sprintf("The system clock stepped back by %s at %s UTC. Later times are shifted forward by that much.",
			units.FormatDuration(step), at.UTC().Format(time.TimeOnly)))
}
