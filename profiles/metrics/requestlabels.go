package metrics

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// routeLabels hold a server's route pattern. pathLabels may hold either that or a client's destination.
	routeLabels = strings.Fields("http_route route handler pattern")
	pathLabels  = strings.Fields("path url uri endpoint http_target")
	// peerLabels name the remote side of an outbound call.
	peerLabels   = strings.Fields("upstream target provider dependency destination peer_service net_peer_name")
	statusLabels = strings.Fields(`grpc_code grpc_status rpc_grpc_status_code rpc_connect_rpc_error_code
		rpc_response_status_code code status status_code status_class http_status http_status_code
		http_response_status_code response_code`)
	// serverFaultCodes are the gRPC and Connect codes that map to HTTP 5xx, by name and by number.
	serverFaultCodes = strings.Fields(
		"unknown deadlineexceeded unimplemented internal unavailable dataloss 2 4 12 13 14 15 error failure")

	// monitoringRoutePattern matches the routes that scrapers and profilers request.
	monitoringRoutePattern = regexp.MustCompile(
		`^([A-Z]+ )?/?((-|debug|internal)/)?metrics/?$|(^|/)debug/(pprof|vars|fgprof|workbench|\*)|^pprof$`)
)

// isServiceTraffic reports whether a series counts ordinary requests. It excludes scrapes and profiles, and watches
// and streams, whose duration the client decides.
func (l metricLabels) isServiceTraffic() bool {
	for _, label := range l {
		name, value := label.GetName(), label.GetValue()
		var isExcluded bool
		switch {
		case name == "verb":
			isExcluded = slices.Contains([]string{"WATCH", "WATCHLIST", "CONNECT"}, strings.ToUpper(value))
		case name == "method" || name == "http_method" || name == "http_request_method":
			isExcluded = value == "CONNECT" || value == "connect"
		case strings.HasSuffix(name, "type") || name == "protocol":
			isExcluded = strings.HasSuffix(value, "_stream") || value == "bidi" || value == "websocket"
		case strings.Contains(value, "metrics") || strings.Contains(value, "debug/") || value == "pprof":
			isRoute := slices.Contains(routeLabels, name) || slices.Contains(pathLabels, name)
			isExcluded = (isRoute || strings.Contains(value, "/")) && monitoringRoutePattern.MatchString(value)
		}
		if isExcluded {
			return false
		}
	}
	return true
}

// classifyStatus reports whether a series counts server errors, and whether its labels have a status at all.
func (l metricLabels) classifyStatus() (isError, hasStatus bool) {
	code := l.getValue(statusLabels...)
	if len(code) == 3 && code[0] >= '0' && code[0] <= '9' {
		return code[0] == '5', true
	}
	code = strings.ToLower(strings.ReplaceAll(code, "_", ""))
	// Connect sets its error code only on the series of failed calls.
	return slices.Contains(serverFaultCodes, code), code != "" || l.getValue("rpc_system") == "connect_rpc"
}
