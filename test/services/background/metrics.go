package background

import (
	"bufio"
	"fmt"
	"net/http"
	"runtime"
	"runtime/pprof"
)

// registerMetrics serves /metrics on the default mux, with the basic Go series and seriesCount counters.
func registerMetrics(seriesCount int) {
	const seriesPerFamily = 1000
	http.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		page := bufio.NewWriterSize(w, 64<<10)
		defer page.Flush()
		fmt.Fprintf(page, "go_info{version=%q} 1\n", runtime.Version())
		fmt.Fprintf(page, "go_goroutines %d\n", runtime.NumGoroutine())
		fmt.Fprintf(page, "go_threads %d\n", pprof.Lookup("threadcreate").Count())
		for i := 0; i < seriesCount; i++ {
			family, tenant := i/seriesPerFamily, i%seriesPerFamily
			if tenant == 0 {
				fmt.Fprintf(page, "# TYPE app_topic%d_events_total counter\n", family)
			}
			fmt.Fprintf(page, "app_topic%d_events_total{region=\"eu-west\",tenant=\"tenant-%d\"} %d\n", family, tenant, i)
		}
	})
}
