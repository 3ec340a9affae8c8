package profiles

import (
	"path"
	"strings"
)

// Origin classifies a frame by the module that owns its code.
type Origin uint8

// The origins, from the furthest from the application to the nearest.
const (
	Standard    Origin = iota // the runtime and the standard library
	Middleware                // a known pool, driver, logger or framework, which acts for its caller
	Dependency                // any other module that the service requires
	Application               // the service's own code
)

// standardRoots lists the standard library's top-level directories. A missing dot is no proof of the standard
// library, since a module may be called "shop".
var standardRoots = newWordSet(`archive bufio bytes cmp compress container context crypto database debug embed
	encoding errors expvar flag fmt go hash html image index internal io iter log maps math mime net os path
	plugin reflect regexp runtime simd slices sort strconv strings structs sync syscall testing text time
	unicode unique unsafe uuid vendor weak`)

var middlewarePrefixes = strings.Fields(`
	golang.org/x/ google.golang.org/grpc google.golang.org/protobuf go.opentelemetry.io/ go.uber.org/zap
	github.com/jackc/ github.com/lib/pq github.com/go-sql-driver/ github.com/mattn/go-sqlite3
	github.com/jmoiron/sqlx gorm.io/ go.mongodb.org/ github.com/redis/ github.com/go-redis/ github.com/gomodule/redigo
	github.com/sirupsen/logrus github.com/rs/zerolog github.com/go-kit/log k8s.io/klog
	github.com/prometheus/client_golang github.com/felixge/ github.com/golang/protobuf github.com/klauspost/compress
	github.com/gin-gonic/ github.com/go-chi/ github.com/gorilla/ github.com/labstack/echo github.com/valyala/fasthttp
	github.com/go-resty/ github.com/hashicorp/go-retryablehttp github.com/panjf2000/ants github.com/sourcegraph/conc
	github.com/workbench/workbench/probes/agent`)

// agentRequestFiles lists the agent's files that run on a service's own requests. A copy of the agent has an import
// path of the service's choice, and an inlined closure is named after its caller.
var agentRequestFiles = newWordSet(`middleware.go routes.go requests.go transport.go limiter.go pattern_go123.go`)

// Origin classifies the frame by its import path and file.
func (f Frame) Origin() Origin {
	pkg := f.Package()
	root, _, _ := strings.Cut(pkg, "/")
	// Assembly, C and compiler-made functions have no package, or one such as "type:" or "_".
	if pkg == "" || standardRoots[root] || strings.HasSuffix(root, ":") || root == "type" || root == "_" {
		return Standard
	}
	if directory, file := path.Split(f.File); strings.HasSuffix(directory, "/agent/") && agentRequestFiles[file] {
		return Middleware
	}
	for _, prefix := range middlewarePrefixes {
		if strings.HasPrefix(pkg, prefix) {
			return Middleware
		}
	}
	if pkg != "main" && (strings.Contains(f.File, "@v") || strings.Contains(f.File, "/vendor/")) {
		return Dependency
	}
	return Application
}

func newWordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
