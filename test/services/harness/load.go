package harness

import (
	"math/rand"
	"net/http"
	"strconv"
	"time"
)

// Load is a stream of GET requests, each with a number of its own in the parameter "id".
type Load struct {
	Path    string
	Rate    float64       // requests a second; one is dropped when every client is busy
	Clients int           // the most in flight
	Timeout time.Duration // when a client gives up; 0 is never
}

func (l Load) run(service string) {
	client := &http.Client{Timeout: l.Timeout, Transport: &http.Transport{MaxIdleConnsPerHost: l.Clients}}
	semaphore := make(chan struct{}, l.Clients)
	random := rand.New(rand.NewSource(1))
	next := time.Now()
	for id := 0; ; id++ {
		select {
		case semaphore <- struct{}{}:
			go func(url string) {
				_ = DrainResponse(client.Get(url)) // Failing requests are part of many scenarios.
				<-semaphore
			}("http://" + service + l.Path + "?id=" + strconv.Itoa(id))
		default:
		}
		next = next.Add(time.Duration((0.5 + random.Float64()) / l.Rate * float64(time.Second)))
		time.Sleep(time.Until(next))
	}
}
