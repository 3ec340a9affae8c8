package background

import (
	"io"
	"math/rand"
	"net"
	"net/http"
	"sync"
	"time"
)

// repeat calls action for ever, at random intervals with the given mean.
func repeat(meanInterval time.Duration, action func()) {
	for {
		time.Sleep(meanInterval/2 + time.Duration(rand.Int63n(int64(meanInterval))))
		action()
	}
}

// shard is a lightly used lock. Its two users collide on about one acquisition in a hundred.
type shard struct {
	mu      sync.Mutex
	version int
}

func (s *shard) update() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	time.Sleep(10 * time.Millisecond)
}

func startLockUsers() {
	const shardCount, usersPerShard = 48, 2
	shards := make([]shard, shardCount)
	for i := 0; i < shardCount*usersPerShard; i++ {
		update := shards[i%shardCount].update
		go runCallPath(i, func() { repeat(time.Second, update) })
	}
}

func sendEmails(jobs <-chan time.Duration) {
	for duration := range jobs {
		time.Sleep(duration)
	}
}

func resizeImages(jobs <-chan time.Duration) {
	for duration := range jobs {
		time.Sleep(duration)
	}
}

func indexDocuments(jobs <-chan time.Duration) {
	for {
		select {
		case duration := <-jobs:
			time.Sleep(duration)
		case <-shutdown:
			return
		}
	}
}

// startWorkerPools starts three pools of eight workers, each about a quarter busy.
func startWorkerPools() {
	const workerCount, jobDuration = 8, 200 * time.Millisecond
	for _, worker := range []func(<-chan time.Duration){sendEmails, resizeImages, indexDocuments} {
		jobs := make(chan time.Duration)
		for i := 0; i < workerCount; i++ {
			go worker(jobs)
		}
		go repeat(jobDuration/2, func() { jobs <- jobDuration })
	}
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// FetchBody returns the body of a GET request, with no timeout. The background's healthy callers share it, so a
// scenario that also calls it has a shared helper on its faulty path.
func FetchBody(url string) ([]byte, error) {
	response, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func refreshFlags(url string)  { _, _ = FetchBody(url + "/flags") }
func refreshRates(url string)  { _, _ = FetchBody(url + "/rates") }
func sendHeartbeat(url string) { _, _ = FetchBody(url + "/heartbeat") }

// startHTTPClients starts three periodic callers of a loopback server that responds in 40 ms.
func startHTTPClients() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	respond := func(http.ResponseWriter, *http.Request) { time.Sleep(40 * time.Millisecond) }
	go func() { _ = http.Serve(listener, http.HandlerFunc(respond)) }()
	url := "http://" + listener.Addr().String()
	go repeat(400*time.Millisecond, func() { refreshFlags(url) })
	go repeat(400*time.Millisecond, func() { refreshRates(url) })
	go repeat(400*time.Millisecond, func() { sendHeartbeat(url) })
	return nil
}
