package scrub

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/workbench/workbench/profiles"
)

// Labels hides the secrets in the labels of profile, in place. It also returns body, the uncompressed protobuf or text
// that profile was parsed from, without those secrets. If there are none, it returns body itself and false.
func Labels(profile *profiles.Profile, body []byte) (scrubbedData []byte, hasChanged bool) {
	replacements := scrubSamples(profile)
	if len(replacements) == 0 {
		return body, false
	}
	if scrubbedData, ok := replaceInStringTable(body, removeSharedStrings(replacements, profile)); ok {
		return scrubbedData, true
	}
	return replaceInLabelText(body, replacements), true
}

// scrubSamples returns the replacement for each label value that it changed.
func scrubSamples(profile *profiles.Profile) map[string]string {
	replacements := map[string]string{}
	cache := map[profiles.Label]string{}
	for _, sample := range profile.Samples {
		for i, label := range sample.Labels {
			value, isCached := cache[label]
			if !isCached {
				value = scrubValue(label.Key, label.Value)
				cache[label] = value
			}
			if value != label.Value && replacements[label.Value] != Hidden {
				replacements[label.Value] = value
			}
			sample.Labels[i].Value = value
		}
	}
	return replacements
}

// removeSharedStrings omits the values that are also names in the profile, which has one table for all its strings.
func removeSharedStrings(replacements map[string]string, profile *profiles.Profile) map[string]string {
	replacements = maps.Clone(replacements)
	for _, sampleType := range profile.Types {
		delete(replacements, sampleType.Name)
		delete(replacements, sampleType.Unit)
	}
	for _, frame := range profile.Frames {
		delete(replacements, frame.Function)
	}
	return replacements
}

// replaceInStringTable rewrites a pprof protobuf message. It reports false if body is not one.
func replaceInStringTable(body []byte, replacements map[string]string) (_ []byte, ok bool) {
	const stringTableField = 6
	output := make([]byte, 0, len(body))
	for len(body) > 0 {
		number, wireType, length := protowire.ConsumeField(body)
		if length < 0 {
			return nil, false
		}
		field := body[:length]
		body = body[length:]
		if number == stringTableField && wireType == protowire.BytesType {
			ok = true
			_, _, tagLength := protowire.ConsumeTag(field)
			text, _ := protowire.ConsumeBytes(field[tagLength:])
			if replacement, found := replacements[string(text)]; found {
				field = protowire.AppendString(slices.Clone(field[:tagLength]), replacement)
			}
		}
		output = append(output, field...)
	}
	return output, ok
}

// labelText matches from the start of a label set, in a debug=1 profile or a dump header, to the end of its line.
// In a JSON log, that is an escaped newline.
var labelText = regexp.MustCompile(`(labels: ?|\] )\{(\\+[^n\\\n]|\\\\+n|[^\\\n])*`)

// replaceInLabelText replaces each value as the runtime prints it, and as a JSON log escapes that.
func replaceInLabelText(body []byte, replacements map[string]string) []byte {
	stripQuotes := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	compareLongestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(replacements), compareLongestFirst) {
		for _, printedValue := range []string{stripQuotes(strconv.Quote(value)),
			stripQuotes(strconv.QuoteToASCII(value))} {
			escapedData, _ := json.Marshal(printedValue) // A string always marshals.
			pairs = append(pairs, printedValue, Hidden, stripQuotes(string(escapedData)), Hidden,
				stripQuotes(strconv.Quote(printedValue)), Hidden)
		}
	}
	replacer := strings.NewReplacer(pairs...)
	return labelText.ReplaceAllFunc(body, func(match []byte) []byte {
		prefix, labels, _ := bytes.Cut(match, []byte("{"))
		return []byte(string(prefix) + "{" + replacer.Replace(string(labels)))
	})
}
