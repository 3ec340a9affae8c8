package views

import (
	"testing"

	"github.com/workbench/workbench/views/ui/uitest"
)

// BenchmarkFrame times a key and the frame that follows it, at 200x50, after five minutes of a service with
// 300 kinds of goroutine. With "fresh", each frame has a new incident, as once a second in the app.
func BenchmarkFrame(b *testing.B) {
	d := newDriver(b, keepDiagnosis, fakeService{name: checkout.name, durationSeconds: 300, extraStackCount: 300})
	d.resize(200, 50)
	updates := []Update{{Incident: d.log.Now()}, {Incident: d.log.Now()}}
	for _, key := range []string{"1", "2", "3", "4", "5", "7"} {
		d.pressKeys(key)
		name := d.tabs.getCurrentScreen().Name()
		b.Run(name+"/key", func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				d.Update(uitest.Key([]string{"j", "k"}[i%2]))
				d.View()
			}
		})
		b.Run(name+"/fresh", func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				d.Update(updates[i%2])
				d.View()
			}
		})
	}
}
