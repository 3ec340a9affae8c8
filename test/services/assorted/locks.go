package main

import (
	"fmt"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"example.com/services/assorted/kit"
	"example.com/services/harness"
)

// entitlements has a middleware whose cache holds its one lock through each miss.
var entitlements = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		g := &gate{client: keepAliveClient(), billing: "http://" + peer + "/?wait=40ms"}
		http.Handle("/api", g.wrap(http.HandlerFunc(harness.ServeUpstream)))
	},
	Load:   get("/api", 60, 80),
	WarmUp: 4 * time.Second,
}

type gate struct {
	client  *http.Client
	billing string
	plans   kit.Memo[string, bool]
}

func (g *gate) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if paid, _ := g.plans.Resolve(r.FormValue("id"), g.plan); paid {
			next.ServeHTTP(w, r)
		}
	})
}

func (g *gate) plan(string) (bool, error) {
	return true, harness.DrainResponse(g.client.Get(g.billing))
}

// presence sends to members under the room's lock, while a member needs that lock to leave.
var presence = harness.Scenario{
	Start: func(string) {
		r := &room{members: map[chan int]bool{}}
		for i := range 12 {
			inbox := make(chan int)
			r.members[inbox] = true
			go r.follow(inbox, 20+1000*i)
		}
		harness.Handle("/status", r.announce)
	},
	Load:   get("/status", 30, 150),
	WarmUp: 4 * time.Second,
}

type room struct {
	mu      sync.Mutex
	members map[chan int]bool
}

func (r *room) announce(status int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for inbox := range r.members {
		inbox <- status
	}
	return nil
}

func (r *room) follow(inbox chan int, updates int) {
	defer r.leave(inbox)
	for range updates {
		<-inbox
	}
	time.Sleep(500 * time.Millisecond) // the member's goodbye
}

func (r *room) leave(inbox chan int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.members, inbox)
}

// spool takes a file lock that a backup in another process holds. Each waiter keeps a thread.
var spool = harness.Scenario{
	Peer: func() string {
		file, err := os.CreateTemp("", "spool")
		harness.ExitOnError(err)
		harness.ExitOnError(os.Remove(file.Name()))
		go runPeriodically(100*time.Millisecond, func() {
			harness.ExitOnError(syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
			time.Sleep(time.Minute)
			harness.ExitOnError(syscall.Flock(int(file.Fd()), syscall.LOCK_UN))
		})
		return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd())
	},
	Start:  func(path string) { harness.Handle("/job", journal(path).record) },
	Load:   get("/job", 20, 120),
	WarmUp: 4 * time.Second,
}

type journal string

func (j journal) record(job int) error {
	file, err := os.OpenFile(string(j), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, job)
	return err
}
