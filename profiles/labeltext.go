package profiles

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// ParseLabels reads labels as any release prints them: {"k":"v", "k2":"v2"}, {"k": "v"} or {k: v, k2: "a-b"}.
func ParseLabels(text string) []Label {
	text = strings.TrimPrefix(strings.TrimSpace(text), "{")
	var labels []Label
	for {
		key, rest := cutLabelToken(text)
		rest, hasValue := strings.CutPrefix(rest, ":")
		if !hasValue {
			return sortLabels(labels)
		}
		value, rest := cutLabelToken(rest)
		labels = append(labels, Label{Key: key, Value: value})
		text = strings.TrimPrefix(rest, ",")
	}
}

func cutLabelToken(text string) (token, rest string) {
	text = strings.TrimLeft(text, " ")
	if quoted, err := strconv.QuotedPrefix(text); err == nil {
		token, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
		return token, text[len(quoted):]
	}
	if end := strings.IndexAny(text, ":,}"); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}

func sortLabels(labels []Label) []Label {
	slices.SortStableFunc(labels, func(a, b Label) int { return cmp.Compare(a.Key, b.Key) })
	return labels
}
