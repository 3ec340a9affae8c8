package report

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/profiles"
)

// redactor removes host names, paths, users and label values. It replaces the values known from the incident, and
// finds others by pattern.
type redactor struct {
	replacements map[string]string
	// wordLengths has the distinct key lengths of replacements, ascending.
	wordLengths []int
}

// redactionRules are applied in order. The first group of each pattern is a prefix to preserve.
var redactionRules = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	// An error from Kubernetes or Prometheus may contain any internal name.
	{regexp.MustCompile(`(Discovery (?:is failing; .* )?of )[a-z0-9]+://.*`), "[service and details]"},
	{regexp.MustCompile(`()\b[a-z][a-z0-9+]*://[^\s"'<>)]*[^\s"'<>).,:;]`), "[url]"},
	{regexp.MustCompile(`(^|[\s"'(=])(?:~|\.{1,2}|[A-Z]:)?[/\\][\w.@~-][^\s"'():,]*`), "[path]"},
	{regexp.MustCompile(`()\b[\w.+-]+@[A-Za-z][\w.-]*\w`), "[user]"},
	{regexp.MustCompile(`()\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?\b`), "[host]"},
	{regexp.MustCompile(`(?i)()(?:\[[0-9a-f:]*:[0-9a-f:.]*(?:%\w+)?\](?::\d+)?|\b(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}\b|\b(?:[0-9a-f]{1,4}:)+(?::[0-9a-f]{1,4})+\b)`), "[host]"},
}

// hostNamePattern also matches function and file names. isHostName filters its matches.
var (
	hostNamePattern = regexp.MustCompile(`\b[A-Za-z][\w-]*(?:\.[\w-]+)*(?::\d{2,5})?\b`)
	hostSuffixes    = strings.Fields("com net org io dev app cloud ai co internal local localdomain lan corp svc test example")
)

func isHostName(word string) bool {
	name, _, hasPort := strings.Cut(word, ":")
	labels := strings.Split(name, ".")
	suffix := labels[len(labels)-1]
	if hasPort {
		return !slices.Contains([]string{"go", "s", "c"}, suffix)
	}
	return len(labels) > 1 && slices.Contains(hostSuffixes, suffix) ||
		len(labels) > 2 && name == strings.ToLower(name) && len(suffix) == 2 && suffix != "go"
}

// minWordLength prevents a label value such as "1" or "db" from being redacted throughout the report.
const minWordLength = 3

func newRedactor(inc *incident.Incident) *redactor {
	redaction := &redactor{replacements: map[string]string{}}
	for _, t := range inc.Targets {
		for _, probe := range probes {
			for _, p := range t.Profiles(probe) {
				redaction.addWord(p.File, "[path]")
				redaction.addLabelValues(p.Profile)
			}
		}
		for _, e := range t.Endpoints.All {
			redaction.addWord(e.Route, "[route]")
		}
		for _, pool := range t.ReportedPools() {
			if pool.Source == history.Source(event.Metrics) {
				redaction.addWord(pool.Name, "[label]")
			}
		}
		for _, c := range t.Changes() {
			redaction.addWord(c.Operator, "[user]")
			redaction.addWord(c.File, "[path]")
		}
		redaction.addWord(t.Version(), "[version]")
	}
	for i, t := range inc.Targets {
		replacement := fmt.Sprintf("target-%d", i+1)
		address, _, _ := strings.Cut(t.Target, "/")
		redaction.addWord(address, "[host]")
		if host, _, err := net.SplitHostPort(address); err == nil {
			redaction.addWord(host, "[host]")
		}
		redaction.replacements[t.Target] = replacement
	}
	for word := range redaction.replacements {
		redaction.wordLengths = append(redaction.wordLengths, len(word))
	}
	slices.Sort(redaction.wordLengths)
	redaction.wordLengths = slices.Compact(redaction.wordLengths)
	return redaction
}

func (redaction *redactor) addWord(word, replacement string) {
	if len(word) >= minWordLength {
		redaction.replacements[word] = replacement
	}
}

func (redaction *redactor) addLabelValues(p *profiles.Profile) {
	for _, sample := range p.Samples {
		for _, label := range sample.Labels {
			redaction.addWord(label.Value, "[label]")
		}
	}
}

// replaceKnownWords replaces each known value at word boundaries, preferring the longest match.
func (redaction *redactor) replaceKnownWords(s string) string {
	inWord := func(i int) bool { return i > 0 && i < len(s) && isWordByte(s[i-1]) && isWordByte(s[i]) }
	var out strings.Builder
	for i := 0; i < len(s); {
		text, width := s[i:i+1], 1
		for _, n := range redaction.wordLengths {
			if inWord(i) || i+n > len(s) {
				break
			}
			if replacement, isKnown := redaction.replacements[s[i:i+n]]; isKnown && !inWord(i+n) {
				text, width = replacement, n
			}
		}
		out.WriteString(text)
		i += width
	}
	return out.String()
}

func isWordByte(b byte) bool { return unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b)) }

func (redaction *redactor) redactText(s string) string {
	if replacement, isKnown := redaction.replacements[s]; isKnown {
		return replacement
	}
	// Patterns are applied first. Replacing a known word inside a longer name would stop that name from matching.
	for _, rule := range redactionRules {
		s = rule.pattern.ReplaceAllStringFunc(s, func(found string) string {
			if standardPath.MatchString(found) {
				return found
			}
			return rule.pattern.FindStringSubmatch(found)[1] + rule.replacement
		})
	}
	s = hostNamePattern.ReplaceAllStringFunc(s, func(word string) string {
		if !isHostName(word) {
			return word
		}
		return cmp.Or(redaction.replacements[word], "[host]")
	})
	return hostPathPattern.ReplaceAllString(redaction.replaceKnownWords(s), "$1")
}

// standardPath matches the endpoint paths that are the same on every service, which hints refer to.
var standardPath = regexp.MustCompile(`^.?/(metrics|debug/(vars|pprof|fgprof|workbench)/?)\.?$`)

var hostPathPattern = regexp.MustCompile(`(\[host\]|\btarget-\d+)/[\w./~%?=&-]*\w`)

// redactFrame removes directories and import paths, and keeps the package, function and file names.
func (redaction *redactor) redactFrame(f profiles.Frame) profiles.Frame {
	if f.File != "" {
		f.File = path.Base(strings.ReplaceAll(f.File, `\`, "/"))
	}
	if f.Origin() != profiles.Standard {
		f.Function = f.ShortName()
	}
	f.Function = importPaths.ReplaceAllString(f.Function, "")
	return f
}

// importPaths matches the import paths in a function's type arguments.
var importPaths = regexp.MustCompile(`[\w-]+(?:\.[\w-]+)+/(?:[\w.~-]+/)*`)

// redactReport redacts every string in r by reflection, so that new fields are covered. It skips named string
// types, which are enumerations, and fields tagged redact:"no", which hold generated text.
func (redaction *redactor) redactReport(r *Report) {
	redaction.redactValue(reflect.ValueOf(r))
	r.Redacted = true
}

func (redaction *redactor) redactValue(v reflect.Value) {
	switch {
	case !v.IsValid():
	case v.Type() == reflect.TypeFor[profiles.Frame]():
		v.Set(reflect.ValueOf(redaction.redactFrame(v.Interface().(profiles.Frame))))
	case v.Type() == reflect.TypeFor[string]():
		v.SetString(redaction.redactText(v.String()))
	case v.Kind() == reflect.Pointer:
		redaction.redactValue(v.Elem())
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			redaction.redactValue(v.Index(i))
		}
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("redact") != "no" {
				redaction.redactValue(value)
			}
		}
	}
}
