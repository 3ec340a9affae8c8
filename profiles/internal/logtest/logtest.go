// Package logtest rewrites text as log tools do, for tests.
package logtest

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// mapLines returns a transform that rewrites every line, given its index and its text without the line feed.
func mapLines(rewriteText func(int, string) string) func(string) string {
	return func(text string) string {
		var output strings.Builder
		for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
			output.WriteString(rewriteText(i, line) + "\n")
		}
		return output.String()
	}
}

func addPrefix(format string) func(string) string {
	return mapLines(func(i int, line string) string { return fmt.Sprintf(format, i*i) + line })
}

func replaceText(old, replacement string) func(string) string {
	return func(text string) string { return strings.ReplaceAll(text, old, replacement) }
}

func reverseLines(text string) string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	slices.Reverse(lines)
	return strings.Join(lines, "\n") + "\n"
}

// exportCSV returns a transform that writes each part of a text as the middle cell of a row.
func exportCSV(delimiter rune, splitText func(string) iter.Seq[string]) func(string) string {
	return func(text string) string {
		rows := [][]string{{"@timestamp", "@message", "pod"}}
		for part := range splitText(text) {
			rows = append(rows, []string{"2027-01-02 15:04:05", strings.TrimSuffix(part, "\n"), "shop-1"})
		}
		var output strings.Builder
		writer := csv.NewWriter(&output)
		writer.Comma = delimiter
		_ = writer.WriteAll(rows) // a Builder never fails
		return output.String()
	}
}

func quoteJSON(text string) string {
	quotedData, _ := json.Marshal(text)
	return string(quotedData)
}

// LineFormats change white space and interleave other lines. Wrappers add prefixes or quoting. Any two compose.
var (
	LineFormats = map[string]func(string) string{
		"clean":               func(text string) string { return text },
		"CRLF":                replaceText("\n", "\r\n"),
		"tabs as spaces":      replaceText("\t", "        "),
		"tabs lost":           replaceText("\t", ""),
		"tabs as syslog":      replaceText("\t", "#011"),
		"blank lines lost":    replaceText("\n\n", "\n"),
		"blank lines doubled": replaceText("\n", "\n\n"),
		"trailing spaces":     replaceText("\n", "  \n"),
		"no final newline":    strings.TrimSpace,
		"log around": func(text string) string {
			return "starting (pid 7)\nlistening on :8080\n" + text + "exit status 2\nmain.restart\n\tshop/main.go:9\n"
		},
		"log between": mapLines(func(i int, line string) string {
			return line + "\n" + []string{
				`{"level":"info","msg":"served (200)","caller":"api.go:12"}`,
				"2027/01/02 15:04:05 order 7 created by alice",
				"dial tcp 10.0.0.7:5432", "retrying in 5s (attempt 2)", "tick at 15:04:05",
				"goroutine 4 [worker] started",
			}[i%6]
		}),
	}
	Wrappers = map[string]func(string) string{
		"bare":       func(text string) string { return text },
		"journald":   addPrefix("Jan  2 15:04:05 web-1 shop[%d]: "),
		"compose":    addPrefix("shop-%d  | "),
		"kubectl":    addPrefix("[pod/shop-7d9/app] 2027-01-02T15:04:05.%dZ "),
		"CRI":        addPrefix("2027-01-02T15:04:05.%dZ stderr F "),
		"columns":    addPrefix("2027-01-02 15:04:05.%d\tshop\t"),
		"colored":    addPrefix("\x1b[36mshop-%d |\x1b[0m "),
		"all in red": mapLines(func(_ int, line string) string { return "\x1b[1;31m" + line + "\x1b[0m\x1b[K" }),
		"grep":       addPrefix("shop.log:%d:"),
		"quoted":     addPrefix("> %d "),
		"log.Printf": replaceText("goroutine 1 [", "2027/01/02 15:04:05 stack:goroutine 1 ["),
		"Docker JSON": mapLines(func(_ int, line string) string {
			return `{"log":` + quoteJSON(line+"\n") + `,"stream":"stderr","time":"2027-01-02T15:04:05Z"}`
		}),
		"journald JSON": mapLines(func(_ int, line string) string {
			return `{ "_PID" : "7", "MESSAGE" : ` + quoteJSON(line) + ` }`
		}),
		"go test -json": mapLines(func(_ int, line string) string {
			return `{"Action":"output","Test":"TestHang","Output":` + quoteJSON(line+"\n") + `}`
		}),
		"CSV":                 exportCSV(',', strings.Lines),
		"CSV with semicolons": exportCSV(';', strings.Lines),
		"CSV with tabs":       exportCSV('\t', strings.Lines),
		"CSV with one cell": exportCSV(',', func(text string) iter.Seq[string] {
			return slices.Values([]string{text})
		}),
		"CSV with a blank row": func(text string) string {
			return strings.Replace(exportCSV(',', strings.Lines)(text), "shop-1\n", "shop-1\n  \n", 8)
		},
		"newest first":         reverseLines,
		"newest first in CSV":  func(text string) string { return exportCSV(',', strings.Lines)(reverseLines(text)) },
		"comma in a timestamp": addPrefix("2027-01-02 15:04:05,%d "),
		"JSON field": func(text string) string {
			return `{"msg":"crashed","stack":` + quoteJSON(text) + "}\n"
		},
		"pretty JSON": func(text string) string {
			return "{\n  \"msg\": \"crashed\",\n  \"stack\": " + quoteJSON(text) + "\n}\n"
		},
		"logfmt field": func(text string) string {
			return `level=error msg="crashed" stack=` + strconv.Quote(text) + "\n"
		},
		"JSON in JSON": func(text string) string {
			return `{"log":` + quoteJSON(`{"stack":`+quoteJSON(text)+"}\n") + "}\n"
		},
	}
)
