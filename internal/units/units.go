// Package units formats and parses every quantity, so that screens and reports are consistent.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Unit is the base unit of a value.
type Unit string

// The units.
const (
	Count          Unit = "count"
	Seconds        Unit = "seconds"
	Nanoseconds    Unit = "nanoseconds"
	Bytes          Unit = "bytes"
	BytesPerSecond Unit = "bytes/s"
	PerSecond      Unit = "1/s"
	Cores          Unit = "cores"
	Ratio          Unit = "ratio" // a fraction of 1, shown as a percentage
)

// Format formats v for display: "4.2 ms", "9 MiB", "21%". An unknown unit is appended to the number.
func (u Unit) Format(v float64) string {
	switch u {
	case Count, "":
		return FormatNumber(v)
	case Seconds:
		return formatSeconds(v)
	case Nanoseconds:
		return formatSeconds(v / 1e9)
	case Bytes:
		return formatBytes(v)
	case BytesPerSecond:
		return formatBytes(v) + "/s"
	case PerSecond:
		return FormatNumber(v) + "/s"
	case Ratio:
		return FormatNumber(math.Round(v*1e4)/100) + "%"
	case Cores:
		if math.Abs(v) >= 0.01 {
			v = math.Round(v*100) / 100
		}
		if n := FormatNumber(v); n != "1" {
			return n + " cores"
		}
		return "1 core"
	}
	return FormatNumber(v) + " " + string(u)
}

// FormatNumber keeps two significant digits below 10 and groups thousands: "0.042", "4.2", "42", "4,200".
func FormatNumber(v float64) string {
	switch abs := math.Abs(v); {
	case math.IsNaN(v):
		return "unknown"
	case abs > 1e18:
		return strconv.FormatFloat(v, 'g', 2, 64)
	case abs == 0:
		return "0"
	case abs < 9.95:
		scale := math.Pow(10, 1-math.Floor(math.Log10(abs)))
		return strconv.FormatFloat(math.Round(v*scale)/scale, 'f', -1, 64)
	}
	digits := strconv.FormatInt(int64(math.Round(math.Abs(v))), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	if v < 0 {
		return "-" + digits
	}
	return digits
}

// FormatDuration formats d as Seconds.Format does.
func FormatDuration(d time.Duration) string { return formatSeconds(d.Seconds()) }

// FormatCount counts a regular noun: "1 goroutine", "1,200 goroutines".
func FormatCount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return FormatNumber(float64(n)) + " " + noun
}

func formatSeconds(v float64) string {
	wholeSeconds := int64(math.Round(v))
	switch {
	case v < 0:
		return "-" + formatSeconds(-v)
	case v == 0:
		return "0 ms"
	case v < 0.9995e-6:
		return FormatNumber(v*1e9) + " ns"
	case v < 0.9995e-4:
		return FormatNumber(v*1e6) + " µs"
	case v < 0.9995:
		return FormatNumber(v*1e3) + " ms"
	case v < 119.5 || !(v < 1e15):
		return FormatNumber(v) + " s"
	case wholeSeconds < 3600:
		return fmt.Sprintf("%dm%02ds", wholeSeconds/60, wholeSeconds%60)
	}
	return fmt.Sprintf("%sh%02dm", FormatNumber(float64(wholeSeconds/3600)), wholeSeconds%3600/60)
}

func formatBytes(v float64) string {
	suffixes := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	for len(suffixes) > 1 && math.Abs(v) >= 1023.5 {
		v, suffixes = v/1024, suffixes[1:]
	}
	return FormatNumber(v) + " " + suffixes[0]
}

// Parse parses a non-negative quantity: "50ms", "512MiB", "1G", "15%", or "500m" cores.
func (u Unit) Parse(text string) (float64, error) {
	text = strings.TrimSpace(text)
	if u == Seconds {
		d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
		if err != nil || d < 0 {
			return 0, fmt.Errorf("%q is not a duration such as 50ms or 2s", text)
		}
		return d.Seconds(), nil
	}
	number := strings.TrimRightFunc(text, func(r rune) bool { return (r < '0' || r > '9') && r != '.' })
	v, err := strconv.ParseFloat(number, 64)
	factor, isKnown := u.parseSuffix(strings.TrimSpace(text[len(number):]))
	if err != nil || !isKnown || v < 0 {
		return 0, fmt.Errorf("%q is not %s", text, u.describeSyntax())
	}
	return v * factor, nil
}

func (u Unit) parseSuffix(suffix string) (float64, bool) {
	switch {
	case u == Ratio:
		// A bare 1 could mean 1% or 100%.
		return 0.01, suffix == "%"
	case u == Cores && suffix == "m":
		return 0.001, true
	case u == Bytes && suffix != "m": // to Kubernetes, "512m" is half a byte
		prefix, isBinary := strings.CutSuffix(strings.TrimSuffix(strings.ToUpper(suffix), "B"), "I")
		if power := strings.Index("KMGTPE", prefix) + 1; len(prefix) == 1 && power > 0 {
			if isBinary {
				return math.Pow(1024, float64(power)), true
			}
			return math.Pow(1000, float64(power)), true
		}
		return 1, prefix == "" && !isBinary
	}
	return 1, suffix == ""
}

func (u Unit) describeSyntax() string {
	switch u {
	case Ratio:
		return "a percentage such as 15%"
	case Cores:
		return "a number of cores such as 2, 0.5 or 500m"
	case Bytes:
		return "a size such as 512MiB or 2G"
	default:
		return "a number"
	}
}
