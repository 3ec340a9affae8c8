// Command stuck parks known goroutines, then shows them in the way that its argument names. It builds with Go 1.19.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strings"
	"sync"
	"syscall"
	"time"
)

var (
	never = make(chan int)
	held  sync.Mutex
)

func receive() { <-never }

func lock() { held.Lock() }

type box[T any] struct{}

func (box[T]) sleep() { time.Sleep(time.Hour) }

func recurse(depth int) {
	if depth == 0 {
		<-never
	}
	recurse(depth - 1) //nolint:staticcheck // it blocks for ever at the bottom
}

func main() {
	held.Lock()
	for i := 0; i < 7; i++ {
		go receive()
	}
	for i := 0; i < 3; i++ {
		go lock()
	}
	go recurse(150)
	pprof.Do(context.Background(), pprof.Labels("route", `/a], "b": {c}`, "pool", "db"), func(context.Context) {
		go box[int]{}.sleep()
	})
	for buf := make([]byte, 1<<20); strings.Contains(string(buf[:runtime.Stack(buf, true)]), "[runnable"); {
		time.Sleep(time.Millisecond)
	}
	switch os.Args[1] {
	case "debug=0", "debug=1", "debug=2":
		_ = pprof.Lookup("goroutine").WriteTo(os.Stdout, int(os.Args[1][6]-'0'))
	case "trace":
		_ = trace.Start(os.Stdout)
		for i := 0; i < 20; i++ {
			box[int]{}.nap()
		}
		runtime.GC()
		trace.Stop()
	case "panic":
		panic("out of stock")
	case "quit":
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Signal(syscall.SIGQUIT)
		time.Sleep(time.Minute)
	}
}

func (box[T]) nap() { time.Sleep(time.Millisecond) }
