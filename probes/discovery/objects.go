package discovery

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// workload is a Deployment, a StatefulSet, a DaemonSet or a ReplicaSet.
type workload struct {
	Spec struct{ Selector labelSelector }
}

type labelSelector struct {
	MatchLabels      map[string]string
	MatchExpressions []struct {
		Key, Operator string
		Values        []string
	}
}

// String is the selector as kubectl takes it.
func (s labelSelector) String() string {
	var terms []string
	for _, key := range slices.Sorted(maps.Keys(s.MatchLabels)) {
		terms = append(terms, key+"="+s.MatchLabels[key])
	}
	for _, e := range s.MatchExpressions {
		switch e.Operator {
		case "Exists":
			terms = append(terms, e.Key)
		case "DoesNotExist":
			terms = append(terms, "!"+e.Key)
		default:
			terms = append(terms, e.Key+" "+strings.ToLower(e.Operator)+" ("+strings.Join(e.Values, ",")+")")
		}
	}
	return strings.Join(terms, ",")
}

type service struct {
	Spec struct {
		Selector map[string]string
		Ports    []struct {
			Name string
			Port int
			// TargetPort is a number or a name.
			TargetPort json.RawMessage
		}
	}
}

// targetPort returns the pods' port behind one of the service's, or "" if it has no such port.
func (s service) targetPort(port string) string {
	for _, p := range s.Spec.Ports {
		if p.Name == port || strconv.Itoa(p.Port) == port {
			return strings.Trim(string(p.TargetPort), `"`)
		}
	}
	return ""
}
