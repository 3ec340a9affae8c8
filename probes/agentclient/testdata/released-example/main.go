// Command agentexample is the smallest service worth attaching to: docs/agent.md shows this file.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	_ "net/http/pprof"
	"os"
	"time"

	"github.com/workbench/workbench/probes/agent"
)

func main() {
	listen := flag.String("listen", "localhost:8080", "the service's address")
	debug := flag.String("debug", "localhost:6060", "the address of pprof and the agent")
	flag.Parse()

	a := agent.New(agent.Options{WriteToken: os.Getenv("WORKBENCH_WRITE_TOKEN")})
	http.Handle(agent.Path, a) // the mux that pprof is on
	go func() { log.Fatal(http.ListenAndServe(*debug, nil)) }()

	// The rest is optional.
	limiter := agent.NewLimiter(64, 256)
	a.AddLimiter("api", limiter)
	a.AddDisk("tmp", os.TempDir())
	a.AddBlockProfile(0)
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") })
	server := &http.Server{Addr: *listen, Handler: a.Middleware(limiter.Middleware(hello)), ReadHeaderTimeout: 5 * time.Second}
	a.AddServer("api", server)
	log.Fatal(server.ListenAndServe())
}
