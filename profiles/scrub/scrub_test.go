package scrub

import (
	"bytes"
	"context"
	"encoding/json"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"strings"
	"testing"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/exectrace"
	"github.com/workbench/workbench/profiles/goroutinedump"
)

func TestArgumentsHidesSecrets(t *testing.T) {
	for _, arguments := range [][]string{
		{"--password=hunter2"}, {"-db.password", "hunter2"}, {"--api-key", "-hunter"}, {"-p", "hunter2"},
		{"-phunter"}, {"-pHUNTER2"}, {"--redis-pw", "hunter2"}, {"--url=https://api/x?sig=hunter2"},
		{"--notify", "https://hooks.example.com/services/T0/B0/hunter"}, {"ann:hunter2@tcp(db:3306)/orders"},
		{"AWS_SECRET_ACCESS_KEY=hunter2"}, {"-H", "Authorization: Bearer hunter2"}, {"--pool-dsn=hunter2"},
		{"--pin", "4711"}, {"--cache-pw=4711"}, {"--workers", "hunter2"},
	} {
		actual := strings.ToLower(strings.Join(Arguments(append([]string{"shop"}, arguments...)), " "))
		if strings.Contains(actual, "hunter") || strings.Contains(actual, "4711") {
			t.Errorf("Arguments(%q) = %s", arguments, actual)
		}
	}
}

func TestArgumentsKeepsFlagNamesAndTuningValues(t *testing.T) {
	arguments := strings.Fields("/bin/shop --listen=:80 --auth --workers 16 -timeout 1m30s -v --cache.size=2GiB")
	expected := slices.Clone(arguments)
	expected[1] = "--listen=" + Hidden
	if actual := Arguments(arguments); !slices.Equal(actual, expected) {
		t.Errorf("Arguments = %q, expected %q", actual, expected)
	}
}

func TestTextHidesSecrets(t *testing.T) {
	for _, text := range []string{
		"postgres://ann:hunter2@db/orders", "host=db password='a hunter2'", "/x?a=1&sig=hunter2", "Bearer hunter2",
		`{"clientSecret": "hunter2"}`, "ghp_hunter2abcdef", "to hunter2@example.com", "known-hunter2",
	} {
		if actual := Text(text, "known-hunter2"); strings.Contains(actual, "hunter2") {
			t.Errorf("Text(%q) = %q", text, actual)
		}
	}
}

func parseDump(body []byte) (*profiles.Profile, error) {
	dump, err := goroutinedump.Parse(body)
	if err != nil {
		return nil, err
	}
	return dump.Profile(), nil
}

func TestLabelsHidesSecretsInEveryFormat(t *testing.T) {
	labels := pprof.Labels("route", "/cart", "token", "hunter2", "password", "<hunter\"2é", "auth", "count",
		"user", "hunter2@example.com")
	pprof.SetGoroutineLabels(pprof.WithLabels(t.Context(), labels))
	defer pprof.SetGoroutineLabels(context.Background())
	writeProfile := func(debug int) []byte {
		var output bytes.Buffer
		if err := pprof.Lookup("goroutine").WriteTo(&output, debug); err != nil {
			t.Fatal(err)
		}
		body, err := profiles.Decompress(output.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		return body
	}
	jsonLog, _ := json.Marshal(map[string]string{"stack": string(writeProfile(2))})
	for name, format := range map[string]struct {
		body  []byte
		parse func([]byte) (*profiles.Profile, error)
	}{
		"protobuf": {writeProfile(0), profiles.ParseProfile}, "debug=1": {writeProfile(1), profiles.ParseProfile},
		"debug=2": {writeProfile(2), parseDump}, "JSON log": {jsonLog, parseDump},
	} {
		t.Run(name, func(t *testing.T) {
			original, err := format.parse(format.body)
			if err != nil {
				t.Fatal(err)
			}
			body, hasChanged := Labels(original, format.body)
			if !hasChanged || bytes.Contains(body, []byte("hunter")) {
				t.Fatalf("changed = %v, body = %q", hasChanged, body)
			}
			reparsedProfile, err := format.parse(body)
			if err != nil {
				t.Fatal(err)
			}
			for _, profile := range []*profiles.Profile{original, reparsedProfile} {
				for _, label := range []profiles.Label{{Key: "route", Value: "/cart"}, {Key: "token", Value: Hidden}} {
					hasLabel := func(s profiles.Sample) bool { return slices.Contains(s.Labels, label) }
					if !slices.ContainsFunc(profile.Samples, hasLabel) {
						t.Errorf("no sample has label %v", label)
					}
				}
			}
			if !slices.Equal(reparsedProfile.Types, original.Types) || reparsedProfile.Total(0) != original.Total(0) {
				t.Errorf("sample types = %v, total = %d", reparsedProfile.Types, reparsedProfile.Total(0))
			}
		})
	}
}

func TestTraceMasksSecretsAndStaysValid(t *testing.T) {
	var output bytes.Buffer
	if err := trace.Start(&output); err != nil {
		t.Fatal(err)
	}
	ctx, task := trace.NewTask(t.Context(), "login hunter2@example.com")
	trace.WithRegion(ctx, "token=hunter2", func() { trace.Log(ctx, "password", "hunter2") })
	trace.Log(ctx, "order", "shipped")
	task.End()
	trace.Stop()
	body := output.Bytes()
	for length := range 200 {
		_ = Trace(slices.Clone(body[:len(body)*length/200])) // A truncated trace must not panic.
	}
	if err := Trace(body); err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(body, []byte("hunter2")) || !bytes.Contains(body, []byte("shipped")) {
		t.Errorf("scrubbed trace = %q", body)
	}
	if _, err := exectrace.Summarize(bytes.NewReader(body)); err != nil {
		t.Error(err)
	}
}
