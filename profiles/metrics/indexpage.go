package metrics

import (
	"errors"
	"regexp"
	"strconv"
)

// indexRowPattern matches a row of the index page. Before Go 1.11 its cells were not closed.
var indexRowPattern = regexp.MustCompile(`<td[^>]*>\s*(\d+)\s*(?:</td>)?\s*<td>\s*<a href=["']?(?:[^"'?>]*/)?([\w.-]+)\?debug=1`)

// ParseProfileCounts returns the count beside each profile on the pprof index page. It is empty for any other page.
func ParseProfileCounts(page []byte) map[string]int {
	counts := map[string]int{}
	for _, row := range indexRowPattern.FindAllSubmatch(page, -1) {
		if n, err := strconv.Atoi(string(row[1])); err == nil {
			counts[string(row[2])] = n
		}
	}
	return counts
}

// ParseIndexPage reads the pprof index page.
func ParseIndexPage(page []byte) (*MetricSet, error) {
	counts := ParseProfileCounts(page)
	if counts["goroutine"] == 0 {
		return nil, errors.New("invalid pprof index page: goroutine count is missing")
	}
	set := &MetricSet{Values: map[Key]float64{}}
	for name, key := range map[string]Key{"goroutine": Goroutines, "threadcreate": Threads, "heap": HeapStacksTotal} {
		if n, found := counts[name]; found {
			set.Values[key] = float64(n)
		}
	}
	return set, nil
}
