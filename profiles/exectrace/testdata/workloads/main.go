// Workloads writes the traces beside it, each of one way of using two processors.
//
//	cd profiles/exectrace/testdata && go run -trimpath ./workloads
package main

import (
	"log"
	"os"
	"runtime"
	"runtime/trace"
	"sync"
	"time"
)

const length = 150 * time.Millisecond

func main() {
	runtime.GOMAXPROCS(2)
	record("hog", 4, hog)
	record("yield", 4, yield)
	record("blocking", 8, func(end time.Time) { read(end, true) })
	record("nonblocking", 8, func(end time.Time) { read(end, false) })
	record("gc", 3, allocate)
}

// record traces some workers, beside a request that needs a moment of CPU every few milliseconds.
func record(name string, workers int, work func(end time.Time)) {
	file, err := os.Create(name + ".trace")
	must(err)
	must(trace.Start(file))
	end := time.Now().Add(length)
	var group sync.WaitGroup
	for range workers {
		group.Go(func() { work(end) })
	}
	group.Go(func() { request(end) })
	group.Wait()
	trace.Stop()
	must(file.Close())
}

func request(end time.Time) {
	for time.Now().Before(end) {
		time.Sleep(5 * time.Millisecond)
		spin(50 * time.Microsecond)
	}
}

var sink int //nolint:unused // it keeps the loops from being optimised away

func spin(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
		sink++
	}
}

func hog(end time.Time) {
	for time.Now().Before(end) {
		for i := range 100_000 {
			sink += i
		}
	}
}

func yield(end time.Time) {
	for time.Now().Before(end) {
		spin(200 * time.Microsecond)
		runtime.Gosched()
	}
}

// read waits for a slow peer, in the kernel or in the network poller.
func read(end time.Time, blocking bool) {
	r, w, err := os.Pipe()
	must(err)
	defer r.Close()
	defer w.Close()
	if blocking {
		r.Fd() // takes the file out of non-blocking mode
	}
	for time.Now().Before(end) {
		time.AfterFunc(25*time.Millisecond, func() { _, _ = w.Write([]byte{0}) })
		_, err := r.Read(make([]byte, 1))
		must(err)
		spin(300 * time.Microsecond)
	}
}

func allocate(end time.Time) {
	var kept [20_000]*[64]*int
	for i := 0; time.Now().Before(end); i++ {
		kept[i%len(kept)] = new([64]*int)
		spin(time.Microsecond)
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
