package metrics

import (
	"regexp"
	"strings"
)

const (
	identifierPlaceholder = "{id}"
	maxRouteLength        = 120
	// A path segment is a parameter if more values than this follow one prefix. A label that is meant for raw paths
	// has the lower limit, except in its first segment.
	maxPatternSiblings = 40
	maxRawPathSiblings = 8
)

// literalSegmentPattern matches the path segments that a programmer writes: words, a version such as "v2" or
// "v1beta1", or a router's parameter. Numbers, UUIDs, hashes, tokens and e-mail addresses do not match.
var literalSegmentPattern = regexp.MustCompile(
	`^([-_.]*[A-Za-z][a-z]+([A-Z][a-z]+)*[A-Z]{0,4}\d?([-_.:][A-Za-z][a-z]*\d?)*|[A-Z]{2,5}|[a-z]\d?|v\d+((alpha|beta)\d*)?|[-*]?|[{:*].*)$`)

// maxLiteralLength is longer than a segment that a programmer writes.
const maxLiteralLength = 32

// buildTemplates maps each route label of the series to its template, in which identifiers are replaced.
func buildTemplates(series []requestSeries) map[string]string {
	templates, segmentsByRoute, isRawPath := map[string]string{}, map[string][]string{}, map[string]bool{}
	for _, s := range series {
		route, isRaw := s.labels.getRoute()
		if _, isListed := templates[route]; isListed {
			continue
		}
		templates[route] = route
		if strings.Contains(route, "/") && s.labels.getValue(rpcMethodLabels...) == "" {
			segmentsByRoute[route], isRawPath[route] = splitPath(route), isRaw
		} else if isRaw {
			templates[route] = replaceIdentifier(route)
		}
	}
	for depth, hasSegments := 1, true; hasSegments; depth++ {
		hasSegments = replaceSiblings(segmentsByRoute, isRawPath, depth)
	}
	for route, segments := range segmentsByRoute {
		templates[route] = strings.Join(segments, "/")
	}
	for route, template := range templates {
		templates[route] = strings.ToValidUTF8(template[:min(len(template), maxRouteLength)], "")
	}
	return templates
}

// splitPath returns the segments of a path without its query. The first holds what precedes the path, such as a method.
func splitPath(route string) []string {
	const maxSegments = 16
	route, _, _ = strings.Cut(route, "?")
	segments := strings.SplitN(route, "/", maxSegments)
	for i := 1; i < len(segments); i++ {
		segments[i] = replaceIdentifier(segments[i])
	}
	return segments
}

func replaceIdentifier(segment string) string {
	if len(segment) > maxLiteralLength || !literalSegmentPattern.MatchString(segment) {
		return identifierPlaceholder
	}
	return segment
}

// replaceSiblings replaces the segments at depth that have too many values, as user names do. It reports whether any
// path is that deep.
func replaceSiblings(segmentsByRoute map[string][]string, isRawPath map[string]bool, depth int) bool {
	siblingsByPrefix := map[string]map[string]bool{}
	for _, segments := range segmentsByRoute {
		if depth >= len(segments) {
			continue
		}
		prefix := strings.Join(segments[:depth], "/")
		if siblingsByPrefix[prefix] == nil {
			siblingsByPrefix[prefix] = map[string]bool{}
		}
		siblingsByPrefix[prefix][segments[depth]] = true
	}
	for route, segments := range segmentsByRoute {
		if depth >= len(segments) {
			continue
		}
		limit := maxPatternSiblings
		if isRawPath[route] && !isCollectionRoot(segments[depth-1], depth) {
			limit = maxRawPathSiblings
		}
		if len(siblingsByPrefix[strings.Join(segments[:depth], "/")]) > limit {
			segments[depth] = identifierPlaceholder
		}
	}
	return len(siblingsByPrefix) > 0
}

var apiRootPattern = regexp.MustCompile(`^(api|v\d+.*|\{id\})$`)

// isCollectionRoot reports whether the segments that follow parent name collections or actions, of which a service has
// many.
func isCollectionRoot(parent string, depth int) bool {
	return depth == 1 || apiRootPattern.MatchString(parent)
}
