package endpoints_test

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
)

// Stacks are leaf first, as "function:line < function:line".
const (
	served   = " < main.adapt.func1:7 < net/http.HandlerFunc.ServeHTTP < net/http.(*ServeMux).ServeHTTP < main.logRequests.func1 < net/http.serverHandler.ServeHTTP < net/http.(*conn).serve"
	querying = "runtime.gopark < internal/poll.runtime_pollWait < net.(*netFD).Read < database/sql.(*DB).QueryContext < main.runQuery"
	calling  = "runtime.gopark < runtime.selectgo < net/http.(*persistConn).roundTrip < net/http.(*Client).do"
	locking  = "runtime.gopark < sync.(*Mutex).Lock"
	idle     = "runtime.gopark < internal/poll.runtime_pollWait < bufio.(*Reader).Peek < net/http.(*conn).serve"

	listingOrders = querying + " < main.loadOrders:20 < main.listOrders:10" + served
	gettingUser   = querying + " < main.getUser:30" + served
	gettingQuote  = calling + " < main.fetchRate:45 < main.getQuote:40" + served
)

var startTime = time.Date(2026, 3, 14, 9, 30, 0, 0, time.UTC)

// route is the requests that one route finishes each second.
type route struct {
	name                      string
	rate, latency, errorShare float64
}

// service feeds a history with one goroutine profile and one scrape for each second.
type service struct {
	t       *testing.T
	history *history.History
	now     time.Time
	// totals has the value of each series.
	totals map[string]float64
}

func newService(t *testing.T) *service {
	return &service{t, history.New(), startTime, map[string]float64{}}
}

func (s *service) addEvent(e event.Event) {
	e.Time, e.Target = s.now, "shop"
	s.history.Add(history.Decode(e))
}

func (s *service) addProfile(probe event.Probe, profile profiles.Profile, valuesByStack map[string]int64) {
	for stack, value := range valuesByStack {
		sample := profiles.Sample{Values: []int64{value}}
		for text := range strings.SplitSeq(stack, " < ") {
			function, line, _ := strings.Cut(text, ":")
			sample.Stack = append(sample.Stack, profiles.FrameID(len(profile.Frames)))
			profile.Frames = append(profile.Frames, profiles.ParseFrame(function, "shop.go:"+line))
		}
		profile.Samples = append(profile.Samples, sample)
	}
	var body bytes.Buffer
	if err := profile.WritePprof(&body); err != nil {
		s.t.Fatal(err)
	}
	s.addEvent(event.Event{Capture: &event.Capture{Probe: probe, Body: body.Bytes()}})
}

func (s *service) addScrape(routes []route) {
	const family = "http_request_duration_seconds"
	for _, r := range routes {
		for code, count := range map[int]float64{200: r.rate * (1 - r.errorShare), 500: r.rate * r.errorShare} {
			labels := fmt.Sprintf(`handler=%q,code="%d"`, r.name, code)
			s.totals[family+"_sum{"+labels+"}"] += count * r.latency
			for _, bound := range []float64{0.025, 0.05, 0.1, 0.25, 1, math.Inf(1)} {
				series := fmt.Sprintf(`%s_bucket{%s,le="%v"}`, family, labels, bound)
				s.totals[series] += 0
				if r.latency <= bound {
					s.totals[series] += count
				}
			}
		}
	}
	var page bytes.Buffer
	for series, total := range s.totals {
		fmt.Fprintln(&page, series, total)
	}
	s.addEvent(event.Event{Capture: &event.Capture{Probe: event.Metrics, Body: page.Bytes()}})
}

func (s *service) runFor(seconds int, goroutines map[string]int64, routes ...route) *history.Snapshot {
	for range seconds {
		s.now = s.now.Add(time.Second)
		s.addProfile(event.Goroutines,
			profiles.Profile{Types: []profiles.SampleType{{Name: "goroutine", Unit: "count"}}}, goroutines)
		if routes != nil {
			s.addScrape(routes)
		}
	}
	return s.history.Snapshot("shop", s.now)
}

func describeEndpoints(snapshot *history.Snapshot) (lines []string) {
	for _, e := range endpoints.Build(snapshot).All {
		line := strings.TrimSpace(fmt.Sprint(e.Route, " ", e.Handler.Function, " ", e.Kind))
		for _, share := range e.Time {
			line += fmt.Sprintf(", %s %.0f%% in %s", share.Category, 100*share.Share, share.Lines[0].Frame.Function)
		}
		lines = append(lines, line)
	}
	return lines
}

func describeFindings(snapshot *history.Snapshot) (lines []string) {
	for _, f := range diagnosis.Diagnose(snapshot).Findings {
		lines = append(lines, fmt.Sprint(f.Severity, " ", f.Kind, " ", f.Endpoints, " ", f.Culprit.Function))
	}
	return lines
}

func expectLines(t *testing.T, actual []string, expected ...string) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("(-expected +actual):\n%s", diff)
	}
}

func TestTimeIsDividedByHandlerAndCategory(t *testing.T) {
	snapshot := newService(t).runFor(10, map[string]int64{
		idle: 500, listingOrders: 3, locking + " < main.listOrders:12" + served: 1, gettingUser: 1,
		"runtime.gopark < sync.(*WaitGroup).Wait < main.showDashboard:50" + served: 2,
		calling + " < main.showDashboard.func1:52":                                 3,
		querying + " < main.showDashboard.func2:54":                                1,
		calling + " < main.refreshCache.func1:90":                                  9,
		"runtime.gopark < runtime.selectgo < main.pollEvents:60" + served:          40,
		locking + " < main.logRequests.func1 < net/http.serverHandler.ServeHTTP":   1,
	})
	expectLines(t, describeEndpoints(snapshot),
		"main.listOrders request, database 75% in main.loadOrders, lock 25% in main.listOrders",
		"main.showDashboard request, network 75% in main.showDashboard.func1, database 25% in main.showDashboard.func2",
		"main.getUser request, database 100% in main.getUser",
		"main.pollEvents long-poll, channel 100% in main.pollEvents",
		"main.logRequests.func1 middleware, lock 100% in main.logRequests.func1")
}

func TestCPUShareComesFromCPUProfiles(t *testing.T) {
	s := newService(t)
	s.runFor(9, map[string]int64{listingOrders: 1, gettingUser: 1})
	cpu := profiles.Profile{Types: []profiles.SampleType{{Name: "cpu", Unit: "nanoseconds"}}, Duration: 2 * time.Second}
	s.addProfile(event.CPU, cpu, map[string]int64{"main.render:70 < main.listOrders:14" + served: 6e9})
	expectLines(t, describeEndpoints(s.runFor(1, map[string]int64{listingOrders: 1, gettingUser: 1})),
		"main.listOrders request, cpu 75% in main.render, database 25% in main.loadOrders",
		"main.getUser request, database 100% in main.getUser")
}

func TestInlineHandlerIsNotAnAdapter(t *testing.T) {
	const inline = " < net/http.HandlerFunc.ServeHTTP < net/http.(*ServeMux).ServeHTTP < net/http.serverHandler.ServeHTTP"
	snapshot := newService(t).runFor(10, map[string]int64{
		locking + " < main.authorize < main.main.func1:5" + inline: 1,
		calling + " < main.fetchRate < main.main.func1:6" + inline: 3,
	})
	expectLines(t, describeEndpoints(snapshot),
		"main.main.func1 request, network 75% in main.fetchRate, lock 25% in main.authorize")
}

func TestRoutesAreJoinedOnlyWhenUnambiguous(t *testing.T) {
	snapshot := newService(t).runFor(30, map[string]int64{gettingQuote: 8, listingOrders: 1, gettingUser: 1},
		route{"/quote", 40, 0.2, 0}, route{"/orders", 50, 0.021, 0}, route{"/user", 50, 0.019, 0})
	expectLines(t, describeEndpoints(snapshot),
		"/quote main.getQuote request, network 100% in main.fetchRate",
		"/orders  request",
		"main.getUser request, database 100% in main.getUser",
		"main.listOrders request, database 100% in main.loadOrders",
		"/user  request")
}

func TestEndpointFindings(t *testing.T) {
	orders, quote := route{"/orders", 200, 0.005, 0}, route{"/quote", 20, 0.02, 0}
	healthy, slow := map[string]int64{listingOrders: 1}, map[string]int64{listingOrders: 1, gettingQuote: 4}
	for name, testCase := range map[string]struct {
		goroutines map[string]int64
		quote      route
		seconds    int
		objective  string
		expected   []string
	}{
		"unchanged":    {healthy, quote, 12, "", nil},
		"more traffic": {healthy, route{"/quote", 200, 0.02, 0}, 12, "", nil},
		"one stall":    {healthy, route{"/quote", 20, 0.9, 0}, 1, "", nil},
		"slower": {slow, route{"/quote", 20, 0.2, 0}, 30, "",
			[]string{"warn slow-endpoint [/quote] main.fetchRate"}},
		"fails more": {healthy, route{"/quote", 20, 0.02, 0.25}, 12, "",
			[]string{"warn endpoint-errors [/quote] "}},
		"meets objective":    {healthy, quote, 12, "0.025", nil},
		"between two bounds": {healthy, quote, 12, "0.01", []string{"info endpoint-objective [/quote] "}},
		"misses objective": {healthy, route{"/quote", 20, 0.03, 0}, 12, "0.025",
			[]string{"fail endpoint-objective [/quote] "}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newService(t)
			if testCase.objective != "" {
				p99 := diagnosis.ListRouteObjectives()[1]
				s.addEvent(event.Event{Setting: &event.Setting{Name: p99.SettingName("/quote"),
					Value: testCase.objective}})
			}
			s.runFor(20, healthy, orders, quote)
			snapshot := s.runFor(testCase.seconds, testCase.goroutines, orders, testCase.quote)
			expectLines(t, describeFindings(snapshot), testCase.expected...)
		})
	}
}

func TestSlowdownOfEveryRouteIsOneFinding(t *testing.T) {
	s := newService(t)
	s.runFor(20, map[string]int64{idle: 1}, route{"/a", 20, 0.01, 0}, route{"/b", 20, 0.01, 0},
		route{"/c", 20, 0.01, 0})
	snapshot := s.runFor(12, map[string]int64{idle: 1}, route{"/a", 20, 0.2, 0}, route{"/b", 20, 0.3, 0},
		route{"/c", 20, 0.4, 0})
	expectLines(t, describeFindings(snapshot), "warn slow-endpoint [/c /b /a] ")
}

func TestBaselineIncludesTheTimeBeforeAttaching(t *testing.T) {
	s := newService(t)
	s.addScrape([]route{{"/quote", 72_000, 0.02, 0}})
	snapshot := s.runFor(5, map[string]int64{gettingQuote: 4, listingOrders: 1}, route{"/quote", 20, 0.2, 0})
	expectLines(t, describeFindings(snapshot), "warn slow-endpoint [/quote] main.fetchRate")
}

func TestResourceFindingListsItsEndpoints(t *testing.T) {
	snapshot := newService(t).runFor(10, map[string]int64{
		locking + " < main.readStock:80 < main.listOrders:12" + served: 9, gettingUser: 1,
	})
	findings := diagnosis.Diagnose(snapshot).Findings
	if len(findings) != 1 {
		t.Fatalf("findings %q, expected only the lock's", describeFindings(snapshot))
	}
	expectLines(t, findings[0].Endpoints, "main.listOrders")
}
