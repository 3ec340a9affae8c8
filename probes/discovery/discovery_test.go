package discovery

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/test/testenv"
)

func mustParse(t *testing.T, target string) Source {
	t.Helper()
	source, err := parseSource(target, probes.Access{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(source.Close)
	return source
}

func TestParseErrorsShowSyntaxAndOmitCredentials(t *testing.T) {
	for target, expected := range map[string]string{
		"dns://u:secret@shop":                  "dns://NAME:PORT",
		"dns://shop:1?server=secret":           "server= must be an address",
		"dns+ftp://shop:1":                     "dns+https://",
		"prom://u:secret@host:9090":            "?job=NAME",
		"prom://host:9090?job=a&token=secret":  "valid options",
		"prom://host:9090?job=a&job=b":         "twice",
		"prom://host:9090?job=a&port=0":        "port= must be a number",
		"prom://host:9090?job=a&credentials=1": "prometheus, targets or both",
		"pid://1?port=0":                       "1 to 65535",
		"pid://1?path=/a":                      "require port=",
		"pid://u:secret@1":                     "positive integer",
		"k8s://shop/deploy/checkout":           "pprof's port",
		"k8s://shop/deploy/checkout:70000":     "pprof's port",
		"k8s://shop/checkout:6060":             "k8s://NAMESPACE/deploy/NAME:PORT",
		"k8s://shop/pod/--all:6060":            "k8s://NAMESPACE/deploy/NAME:PORT",
		"k8s://shop/--server=x:6060":           "k8s://NAMESPACE/deploy/NAME:PORT",
		"k8s://-A/pod/a:6060":                  "namespace",
	} {
		if _, err := ParseTargetName(target); err == nil || !strings.Contains(err.Error(), expected) ||
			strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v, expected %q", target, err, expected)
		}
	}
}

func TestRandomTargetsNeverPanicOrLeakPassword(t *testing.T) {
	fragments := []string{"shop", "/", ":", "6060", "deploy", "?", "job=a", "&", "=", "[::1]", "%", " ", "#", "@", "-"}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 20000 {
		target := []string{"dns", "prom+https", "k8s"}[i%3] + "://u:secret@"
		for range random.IntN(10) {
			target += fragments[random.IntN(len(fragments))]
		}
		name, err := ParseTargetName(target)
		if err != nil {
			name = err.Error()
		}
		if strings.Contains(name, "secret") {
			t.Fatalf("%s: %s", target, name)
		}
	}
}

func TestDNSListsEachProcessOnce(t *testing.T) {
	server := testenv.StartDNS(t)
	for _, c := range []struct {
		option              string
		addresses, expected []string
	}{
		{"", []string{"127.0.0.3", "::1", "127.0.0.2"}, []string{"127.0.0.2:6060/admin", "127.0.0.3:6060/admin"}},
		{"&ip=6", []string{"127.0.0.2", "::1"}, []string{"[::1]:6060/admin"}},
		{"", []string{"::1"}, []string{"[::1]:6060/admin"}},
	} {
		server.Set(c.addresses...)
		listing, failure := mustParse(t,
			"dns://shop.test:6060/admin/debug/pprof/?server="+server.Address+c.option).List(t.Context())
		var actual []string
		for _, replica := range listing.Replicas {
			actual = append(actual, replica.Route.Name)
		}
		if !slices.Equal(actual, c.expected) {
			t.Errorf("%+v: %v, %v", c, actual, failure)
		}
	}
}

func TestPprofIsFoundFromTheScrapeURL(t *testing.T) {
	for _, c := range []struct{ options, scrape, pprof, metrics string }{
		{"", "https://a:1/admin/metrics?x=y", "https://a:1/admin", "https://a:1/admin/metrics?x=y"},
		{"", "http://a:1/stats", "http://a:1", "http://a:1/stats"},
		{"&path=/", "http://a:1/admin/metrics", "http://a:1/", "http://a:1/admin/metrics"},
		{"&port=2&scheme=http", "https://[fd00::1]:1/admin/metrics", "http://[fd00::1]:2",
			"https://[fd00::1]:1/admin/metrics"},
		{"", "http://localhost:1/metrics", "http://monitor:1", "http://monitor:1/metrics"},
		{"", "unix:///run/a.sock", "", ""},
	} {
		actual, _ := mustParse(t, "prom://monitor:9090?job=a"+c.options).(*prometheusSource).newReplica(c.scrape)
		if actual.Address != c.pprof || actual.Metrics != c.metrics {
			t.Errorf("%+v: %+v", c, actual)
		}
	}
}
