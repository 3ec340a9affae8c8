package views

import (
	"fmt"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/workbench/workbench/views/ui"
)

// timerMsg is the message that runs something after a delay.
type timerMsg func()

// notice is the one that is being timed.
type notice struct {
	text           string
	sequenceNumber int
}

// noticeDuration is long enough to read a path. The next key ends it sooner.
const noticeDuration = 8 * time.Second

func (m *Model) scheduleNoticeExpiry() {
	text := m.viewContext.Notice.String()
	if text == m.notice.text {
		return
	}
	m.notice = notice{text, m.notice.sequenceNumber + 1}
	if sequenceNumber := m.notice.sequenceNumber; text != "" {
		expireNotice := func() {
			if m.notice.sequenceNumber == sequenceNumber {
				m.viewContext.Notice = nil
			}
		}
		m.queueCommand(tea.Tick(noticeDuration, func(time.Time) tea.Msg { return timerMsg(expireNotice) }))
	}
}

// drawNotice lays the notice over the foot of the screen, so that nothing moves.
func (m *Model) drawNotice(c ui.Canvas) {
	if len(m.viewContext.Notice) == 0 {
		return
	}
	lines := ui.Wrap(m.viewContext.Notice, c.W-2)
	_, noticeCanvas := c.SplitTop(c.H - len(lines))
	noticeCanvas.FillArea(' ', ui.Plain)
	noticeCanvas.PadSides(1).DrawLines(lines)
	noticeCanvas.MarkSelected()
}

func wrapRecordingError(err error) error {
	return fmt.Errorf("write recording (monitoring continues): %w", err)
}
