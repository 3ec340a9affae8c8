package agent

import (
	"math"
	"math/rand"
	"testing"
)

func TestParseAcceptsCommonSyntaxes(t *testing.T) {
	for _, c := range []struct {
		kind           KnobType
		text, expected string // want is empty for an error
	}{
		{Integer, " 400 ", "400"}, {Integer, "OFF", "unlimited"}, {Integer, "1e3", "1000"}, {Integer, "4.5", ""},
		{Integer, "", ""},
		{Number, "0.5", "0.5"}, {Number, "inf", ""}, {Number, "nan", ""},
		{Bytes, "512MiB", "512MiB"}, {Bytes, "512 mi", "512MiB"}, {Bytes, "1.5GiB", "1536MiB"},
		{Bytes, "1G", "1000000000B"},
		{Bytes, "1048576", "1MiB"}, {Bytes, "1e308TiB", ""}, {Bytes, "MiB", ""},
		{Duration, "250 ms", "250ms"}, {Duration, "10µs", "10µs"}, {Duration, "5", ""},
		{Bool, "off", "false"}, {Bool, "True", "true"}, {Bool, "2", ""},
	} {
		knob, actual := Knob{Type: c.kind}, ""
		if v, err := knob.Parse(c.text); err == nil {
			actual = knob.Format(v)
		}
		expectEqual(t, string(c.kind)+" "+c.text, actual, c.expected)
	}
}

func TestFormatAndParseRoundTrip(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	for i := 0; i < 2000; i++ {
		whole := float64(random.Int63n(1<<random.Intn(30)+1) << random.Intn(20))
		for kind, v := range map[KnobType]float64{Integer: whole, Bytes: whole, Number: random.ExpFloat64(),
			Duration: whole / 1e9} {
			knob := Knob{Type: kind}
			if actual := must(knob.Parse(knob.Format(v))); math.Abs(actual-v) > v*1e-15 {
				t.Fatalf("%s %v came back from %q as %v", kind, v, knob.Format(v), actual)
			}
		}
	}
}
