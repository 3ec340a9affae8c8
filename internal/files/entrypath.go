package files

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// timestampPattern matches a date with an optional time and zone, in the forms that file names use, or Unix time.
// Its groups are the year, month, day, hour, minute, second, zone and Unix seconds.
var timestampPattern = regexp.MustCompile(`(?:^|\D)(?:(20\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-2]\d|3[01])` +
	`(?:[-T_ .]?([01]\d|2[0-3])[-_:.]?([0-5]\d)(?:[-_:.]?([0-5]\d)(?:\.\d{1,9})?)?(Z|[+-][01]\d[-_:]?[0-5]\d)?)?` +
	`|(1[5-9]\d{8})(?:\d{3}){0,3})(?:\D|$)`)

// findTimestamp returns the first timestamp in name. instant is zero if there is none, or if it has no seconds. A
// timestamp without a zone is read as UTC.
func findTimestamp(name string) (timestamp string, instant time.Time) {
	match := timestampPattern.FindStringSubmatch(name)
	if match == nil {
		return "", time.Time{}
	}
	zone := strings.NewReplacer("-", "", "_", "", ":", "").Replace(match[7][min(1, len(match[7])):])
	if zone == "" {
		zone = "+0000"
	} else {
		zone = match[7][:1] + zone
	}
	instant, _ = time.Parse("20060102150405-0700", strings.Join(match[1:7], "")+zone) // zero after an error
	unixSeconds, err := strconv.ParseInt(match[8], 10, 64)
	if err == nil {
		instant = time.Unix(unixSeconds, 0)
	}
	return strings.TrimFunc(match[0], func(r rune) bool { return (r < '0' || r > '9') && r != 'Z' }), instant
}

func replaceTimestamp(name, replacement string) string {
	timestamp, _ := findTimestamp(name)
	if timestamp == "" {
		return name
	}
	return strings.Replace(name, timestamp, replacement, 1)
}

// chooseEntryTime prefers a timestamp in the file's name, or one that is its directory's name, to a later modTime.
// Tools that collect earlier dumps, and copying, set the modification time to that of the collection.
func chooseEntryTime(entryPath string, modTime time.Time) time.Time {
	directoryName := path.Base(path.Dir(entryPath))
	_, instant := findTimestamp(path.Base(entryPath))
	if instant.IsZero() && extractDirectoryLabel(directoryName) == "" {
		_, instant = findTimestamp(directoryName)
	}
	// A zip entry without a time has one before 1981.
	if instant.IsZero() || instant.After(modTime) && modTime.Year() > 1980 {
		return modTime
	}
	return instant
}

// genericWords describe a file's type or its position in a series, and so do not identify a process.
var genericWords = strings.Fields(`
	alloc allocs block contention contentions cpu cpuio cpuprof cpuprofile delay fgprof goroutine goroutineleak
	goroutines heap heapdump heapprof inuse mem memory memprof memprofile mutex objects samples space stack stacks
	stacktrace thread threadcreate threads trace traces wall
	debug dump dumps full labels log logs pprof prof profile profiler profiles profiling snapshot snapshots stderr
	stdout with
	after before double end first interval last since start time
	bin folded gz out pb tar text tgz txt zip`)

// wordPattern matches a word with the separator before it. An IPv4 address, with its port, is one word.
var wordPattern = regexp.MustCompile(`([^\pL\d]*)((?:\d{1,3}\.){3}\d{1,3}(?:[:_]\d+)?|[\pL\d]+)`)

// sequenceNumberPattern matches an index or a duration, as in heap-2 and cpu-30s.
var sequenceNumberPattern = regexp.MustCompile(`^\d+[sm]?$`)

// extractLabel returns the part of a file's name that may identify a process: "10.0.0.1:9000" for
// "profile-10.0.0.1:9000-mem-before.pprof", and "" for "heap_0002.prof". A number that starts the name or follows a
// generic word is part of the label only if keepsNumbers is true.
func extractLabel(name string, keepsNumbers bool) string {
	name = replaceTimestamp(name, "-time-")
	var label strings.Builder
	followsGenericWord := true
	for _, match := range wordPattern.FindAllStringSubmatch(name, -1) {
		separator, word := match[1], match[2]
		baseName := strings.ToLower(word)
		if !keepsNumbers {
			baseName = strings.TrimRight(baseName, "0123456789")
		}
		followsGenericWord = slices.Contains(genericWords, baseName) ||
			followsGenericWord && !keepsNumbers && sequenceNumberPattern.MatchString(word)
		if followsGenericWord {
			continue
		}
		if label.Len() > 0 {
			label.WriteString(strings.ReplaceAll(separator, "--", "-"))
		}
		label.WriteString(word)
	}
	return label.String()
}

// extractDirectoryLabel returns the name of a directory or a nested archive without its timestamp and extension, or ""
// if it has only generic words. It keeps all other words, since "log-agent" and "trace-agent" are different processes.
func extractDirectoryLabel(name string) string {
	if extractLabel(name, true) == "" {
		return ""
	}
	return strings.Trim(replaceTimestamp(archivePathPattern.ReplaceAllString(name, ""), ""), "-_. ")
}
