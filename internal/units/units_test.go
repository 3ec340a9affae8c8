package units

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestFormat(t *testing.T) {
	for _, c := range []struct {
		unit     Unit
		value    float64
		expected string
	}{
		{Count, 0, "0"}, {Count, 0.0423, "0.042"}, {Count, 9.96, "10"}, {Count, 1234567, "1,234,567"},
		{Count, -4200, "-4,200"},
		{Count, math.NaN(), "unknown"}, {Seconds, 4e-8, "40 ns"}, {Seconds, 0.00004, "40 µs"},
		{Seconds, 0.0004, "0.4 ms"},
		{Seconds, 0.9999, "1 s"}, {Seconds, 134, "2m14s"}, {Seconds, 7260, "2h01m"}, {Nanoseconds, 2.11e9, "2.1 s"},
		{Bytes, 1023, "1,023 B"}, {Bytes, 1<<20 - 1, "1 MiB"}, {BytesPerSecond, 9 << 30, "9 GiB/s"},
		{Ratio, 0.213, "21%"},
		{Ratio, 0.004, "0.4%"}, {Cores, 1.001, "1 core"}, {Cores, 0.25, "0.25 cores"}, {"rows", 12, "12 rows"},
	} {
		if actual := c.unit.Format(c.value); actual != c.expected {
			t.Errorf("%s.Format(%v) = %q, expected %q", c.unit, c.value, actual, c.expected)
		}
	}
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		unit     Unit
		text     string
		expected float64
	}{
		{Bytes, "512MiB", 512 << 20}, {Bytes, "512Mi", 512 << 20}, {Bytes, "1.5 GB", 1.5e9}, {Bytes, "2gb", 2e9},
		{Bytes, "4096", 4096},
		{Cores, "500m", 0.5}, {Cores, " 2 ", 2}, {Ratio, "15%", 0.15}, {Seconds, "50 ms", 0.05}, {Count, "12", 12},
	} {
		if actual, err := c.unit.Parse(c.text); err != nil || actual != c.expected {
			t.Errorf("%s.Parse(%q) = %v, %v, expected %v", c.unit, c.text, actual, err, c.expected)
		}
	}
}

func TestParseRejectsAmbiguousInput(t *testing.T) {
	for unit, texts := range map[Unit][]string{
		Bytes: {"512m", "", "MiB", "-1", "1,5G", "3 bananas", "1i"}, Ratio: {"1", "0.15"}, Seconds: {"50", "-1s"},
		Count: {"NaN", "Inf", "1,000"},
	} {
		for _, text := range texts {
			if actual, err := unit.Parse(text); err == nil {
				t.Errorf("%s.Parse(%q) = %v, want an error", unit, text, actual)
			}
		}
	}
}

func TestFormattedSizesRoundTripWithinRoundingError(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		size := math.Round(math.Exp2(random.Float64() * 50))
		text := Bytes.Format(size)
		if actual, err := Bytes.Parse(strings.ReplaceAll(text, ",", "")); err != nil ||
			math.Abs(actual-size) > size*0.051 {
			t.Fatalf("%v formats as %q, which reads as %v, %v", size, text, actual, err)
		}
	}
}
