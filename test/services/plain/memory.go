package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"example.com/services/harness"
)

type node struct {
	id       string
	adjacent []*node
}

// A topology viewer copies its whole report to merge in each small update.
var copyOnMerge = harness.Scenario{
	Start: func(string) {
		report := make([]*node, 60000)
		for i := range report {
			report[i] = &node{id: "container-" + strconv.Itoa(i)}
		}
		for i, n := range report {
			n.adjacent = []*node{report[i*4099%len(report)], report[i*7919%len(report)]}
		}
		harness.Handle("/topology", func(id int) error {
			view := report[:2000]
			for _, update := range report[id%1000:][:400] {
				view = mergeNode(view, update)
			}
			return json.NewEncoder(io.Discard).Encode(len(view))
		})
	},
	Load:   []harness.Load{{Path: "/topology", Rate: 100, Clients: 2}},
	WarmUp: 500 * time.Millisecond,
}

//go:noinline
func mergeNode(view []*node, update *node) []*node {
	mergedNodes := make([]*node, len(view), len(view)+1)
	copy(mergedNodes, view)
	return append(mergedNodes, update)
}

// A search service runs with GOGC=off and a memory limit that its index has outgrown.
var indexOverLimit = harness.Scenario{
	Start: func(string) {
		index := loadIndex(40000)
		debug.SetGCPercent(-1)
		debug.SetMemoryLimit(120 << 20)
		harness.Handle("/query", func(id int) error {
			_, err := io.WriteString(io.Discard, strings.ToUpper(index["term-"+strconv.Itoa(id%len(index))]))
			return err
		})
	},
	Load:   []harness.Load{{Path: "/query", Rate: 80, Clients: 4}},
	WarmUp: 500 * time.Millisecond,
}

func loadIndex(terms int) map[string]string {
	index := map[string]string{}
	for i := 0; i < terms; i++ {
		index["term-"+strconv.Itoa(i)] = strings.Repeat("doc ", 760)
	}
	return index
}

type payloadKey struct{}

// A workflow worker derives a context for each activity and never cancels it, so the parent keeps them all.
var uncancelledContexts = harness.Scenario{
	Start: func(string) {
		worker, stop := context.WithCancel(context.Background())
		time.AfterFunc(24*time.Hour, stop)
		harness.Handle("/activity", func(int) error {
			activity, _ := startActivity(worker)
			return json.NewEncoder(io.Discard).Encode(bytes.Repeat(activity.Value(payloadKey{}).([]byte), 3))
		})
	},
	Load: []harness.Load{{Path: "/activity", Rate: 25, Clients: 4}},
}

//go:noinline
func startActivity(worker context.Context) (context.Context, context.CancelFunc) {
	return context.WithCancel(context.WithValue(worker, payloadKey{}, make([]byte, 10<<10)))
}

// A proxy gathers each 30 MiB rule set in a growing buffer before it looks at it.
var bufferedDownload = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		harness.Handle("/rules", func(int) error {
			_, err := downloadRuleSet("http://" + peer + "/?kib=30720")
			return err
		})
	},
	Load:   []harness.Load{{Path: "/rules", Rate: 0.7, Clients: 2}},
	WarmUp: 500 * time.Millisecond,
}

func downloadRuleSet(url string) (rules int, err error) {
	response, err := http.Get(url)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var wholeData bytes.Buffer
	_, err = wholeData.ReadFrom(response.Body)
	return bytes.Count(wholeData.Bytes(), []byte("\n")), err
}
