package metrics

import (
	"regexp"
	"slices"
	"strings"
)

// inboundRank orders metric names by how certainly they count the requests that a service receives.
type inboundRank uint8

const (
	notInbound    inboundRank = iota
	ambiguousName             // acme_api_request_duration_seconds, which may count calls to another service
	genericName               // shop_request_seconds
	prefixedName              // shop_http_request_duration_seconds
	standardName              // http_request_duration_seconds, grpc_server_handled_total
)

// protocol groups the families that may count the same requests.
type protocol uint8

const (
	unknownProtocol protocol = iota
	httpProtocol
	rpcProtocol
)

// Services choose their own metric names, so families are classified by the words in the name.
var (
	httpWords     = strings.Fields("http https apiserver web gin echo fiber entrypoint")
	rpcWords      = strings.Fields("grpc rpc connect twirp")
	requestWords  = strings.Fields("request requests req response responses handling handled handler call calls")
	durationWords = strings.Fields("duration durations latency latencies handling time")
	// excludedWords mark outbound calls, scrapes and parts of a request.
	excludedWords = strings.Fields(
		"client outgoing outbound upstream downstream egress external promhttp scrape sd admission wait")
	// dependencyWords mark outbound calls, unless they are the service's name in front of a protocol.
	dependencyWords = strings.Fields("backend remote db sql database redis queue cache admin kafka vault consul")
	// providerWords name hosted APIs that services call.
	providerWords = strings.Fields("stripe paypal twilio sendgrid slack github openai aws s3 gcp azure")

	inFlightPattern = regexp.MustCompile(`in_?flight|in_progress|active_requests|requests_active`)
	counterPattern  = regexp.MustCompile(`(^|_)(requests?|responses?|handled|calls)(_count)?_total$`)
)

func splitWords(name string) []string { return strings.Split(strings.ToLower(name), "_") }

// findFirstWord returns the index of the first of words that is in candidates, or -1.
func findFirstWord(words, candidates []string) int {
	return slices.IndexFunc(words, func(word string) bool { return slices.Contains(candidates, word) })
}

func containsAny(words, candidates []string) bool { return findFirstWord(words, candidates) >= 0 }

// detectProtocol returns the protocol in a name and the index of its word, or -1.
func detectProtocol(words []string) (protocol, int) {
	httpIndex, rpcIndex := findFirstWord(words, httpWords), findFirstWord(words, rpcWords)
	switch {
	case httpIndex >= 0:
		return httpProtocol, httpIndex
	case rpcIndex >= 0 && (words[rpcIndex] != "connect" || slices.Contains(words, "server")):
		return rpcProtocol, rpcIndex
	}
	return unknownProtocol, -1
}

func rankName(name string) inboundRank {
	words := splitWords(name)
	_, protocolIndex := detectProtocol(words)
	prefix, rest := words[:max(0, protocolIndex)], words[max(0, protocolIndex):]
	isServer := protocolIndex >= 0 && len(rest) > 1 && rest[1] == "server"
	isRequestMetric := containsAny(words, requestWords) || containsAny(words, durationWords)
	switch {
	case words[0] == "go" && protocolIndex != 1, words[0] == "process":
		return notInbound
	case containsAny(rest, excludedWords), containsAny(rest, dependencyWords), containsAny(rest, providerWords):
		return notInbound
	case isServer:
		return standardName
	case !isRequestMetric, containsAny(prefix, excludedWords), containsAny(prefix, providerWords):
		return notInbound
	case protocolIndex == 0:
		return standardName
	case containsAny(prefix, dependencyWords):
		return genericName
	case protocolIndex > 0:
		return prefixedName
	case slices.Index(words, "api") > 0:
		return ambiguousName
	case words[0] == "api", containsAny(words, requestWords):
		return genericName
	}
	return notInbound
}

// parseTimeUnit returns the units per second of a duration's name, or 0 if the name ends in no time unit.
func parseTimeUnit(name string) float64 {
	switch name[strings.LastIndexByte(name, '_')+1:] {
	case "seconds", "secs", "sec":
		return 1
	case "milliseconds", "millis", "ms":
		return 1e3
	case "microseconds", "us":
		return 1e6
	}
	return 0
}

// getNameStem returns the prefix that a histogram shares with its counters, such as "caddy_http_".
func getNameStem(name string) string {
	end := findFirstWord(splitWords(name), slices.Concat(requestWords, durationWords))
	return strings.Join(strings.SplitAfter(name, "_")[:max(0, end)], "")
}
