package probes

import (
	"strings"
	"testing"
)

func TestAddressForms(t *testing.T) {
	for text, expected := range map[string]string{
		":6060":              "localhost:6060 http://localhost:6060/debug/pprof/",
		"6060":               "localhost:6060 http://localhost:6060/debug/pprof/",
		"shop:6060":          "shop:6060 http://shop:6060/debug/pprof/",
		"shop:443":           "shop:443 https://shop:443/debug/pprof/",
		"[::1]:6060":         "[::1]:6060 http://[::1]:6060/debug/pprof/",
		"http://:6060/":      "localhost:6060 http://localhost:6060/debug/pprof/",
		"HTTPS://shop":       "shop https://shop/debug/pprof/",
		"shop:1/debug/pprof": "shop:1 http://shop:1/debug/pprof/",
		"shop:1/metrics":     "shop:1 http://shop:1/debug/pprof/",
		"http://ann:p%40ss@shop:1/admin/debug/pprof/heap?debug=1#top": "shop:1/admin http://shop:1/admin/debug/pprof/",
		"http://shop/a%2Fb/debug/vars":                                "shop/a%2Fb http://shop/a%2Fb/debug/pprof/",
		"http://shop/ops/pprof/goroutine?debug=2":                     "shop/ops/pprof http://shop/ops/pprof/debug/pprof/",
		"unix:///run/shop.sock":                                       "unix:/run/shop.sock http://localhost/debug/pprof/",
		"unix:shop.sock/debug/pprof/heap?gc=1":                        "unix:shop.sock http://localhost/debug/pprof/",
		"unix:///run/shop.sock:/admin/":                               "unix:/run/shop.sock/admin http://localhost/admin/debug/pprof/",
	} {
		a, err := parseAddress(" "+text+"\n", false)
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if result := a.name + " " + a.listIndexURLs()[0]; result != expected || len(a.query) > 0 {
			t.Errorf("%q: got %s with query %v, expected %s", text, result, a.query, expected)
		}
	}
}

func TestAddressErrorsOmitPassword(t *testing.T) {
	for text, expected := range map[string]string{
		"": "missing port", "shop": "missing port", ":0": "1 to 65535", ":99999": "1 to 65535",
		"unix://": "needs a path", "http://": "missing host",
		"ftp://ann:hunter2@shop":      "ftp://",
		"http://ann:hunter2/x@shop:1": "valid URL",
		"http://ann:12/hunter2@shop":  "valid URL",
		"http://ann:12?hunter2@shop":  "valid URL",
		"ann:hunter2#@shop:1":         "valid URL",
		"shop:x?token=hunter2":        "valid URL",
	} {
		if _, err := parseAddress(text, false); err == nil || !strings.Contains(err.Error(), expected) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, expected %q", text, err, expected)
		}
	}
}
