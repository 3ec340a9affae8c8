package pools

import (
	"sync"

	"github.com/workbench/workbench/probes/agent"
)

// Workers runs queued jobs, a changeable number at a time.
type Workers struct {
	Jobs chan func()

	mu         sync.Mutex
	changed    *sync.Cond
	size, busy int
}

// StartWorkers runs jobs until Jobs is closed.
func StartWorkers(size, queue int) *Workers {
	w := &Workers{Jobs: make(chan func(), queue), size: size}
	w.changed = sync.NewCond(&w.mu)
	go func() {
		for job := range w.Jobs {
			w.update(func() {
				for w.busy >= w.size {
					w.changed.Wait()
				}
				w.busy++
			})
			go func() {
				defer w.update(func() { w.busy-- })
				job()
			}()
		}
	}()
	return w
}

func (w *Workers) update(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
	w.changed.Signal()
}

// Size returns how many jobs may run at once.
func (w *Workers) Size() (n int) {
	w.update(func() { n = w.size })
	return n
}

// Busy returns how many are running.
func (w *Workers) Busy() (n int) {
	w.update(func() { n = w.busy })
	return n
}

// Resize takes effect as running jobs end.
func (w *Workers) Resize(n int) error {
	w.update(func() { w.size = n })
	return nil
}

// AddWorkers reports the queue and offers its size.
func AddWorkers(a *agent.Agent, w *Workers) {
	a.AddPool("mail", agent.WorkerPool, func() agent.Stats {
		return agent.Stats{
			agent.Max: float64(w.Size()), agent.InUse: float64(w.Busy()),
			agent.Waiting: float64(len(w.Jobs)), agent.QueueMax: float64(cap(w.Jobs)),
		}
	})
	agent.AddKnob(a, agent.Setting[int]{
		Name: "mail.workers", Role: agent.RoleSize, Help: "mails sent at once",
		Min: 1, Max: 64, Get: w.Size, Set: w.Resize,
	})
}
