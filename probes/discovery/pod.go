package discovery

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

type podList struct{ Items []pod }

// pod is the part of a Pod that we read.
type pod struct {
	Metadata struct {
		Name, Namespace, UID, DeletionTimestamp string
		Labels, Annotations                     map[string]string
		OwnerReferences                         []struct {
			Kind, Name string
			Controller bool
		}
	}
	Spec struct {
		Containers, InitContainers []container
		Resources                  resources
	}
	Status struct {
		Phase                                    string
		ContainerStatuses, InitContainerStatuses []containerStatus
	}
}

type container struct {
	Name, Image, RestartPolicy string
	Ports                      []containerPort
	Env                        []envVar
	Resources                  resources
}

type containerPort struct {
	Name          string
	ContainerPort int
}

type resources struct{ Limits, Requests map[string]string }

type envVar struct {
	Name, Value string
	ValueFrom   struct {
		ResourceFieldRef *struct{ ContainerName, Resource, Divisor string }
	}
}

type containerStatus struct {
	Name         string
	RestartCount int
	// Resources is what is in force, which lags the spec during a resize.
	Resources        *resources
	State, LastState struct {
		Waiting    *struct{ Reason string }
		Terminated *termination
	}
}

type termination struct {
	Reason                string
	ExitCode              int
	StartedAt, FinishedAt time.Time
}

func (t termination) String() string {
	if t.Reason == "" || t.Reason == "Error" {
		return "exit code " + strconv.Itoa(t.ExitCode)
	}
	return t.Reason
}

// isObservable includes a pod in a crash loop. It includes a terminating pod only if the user named it, so that a hung
// shutdown can be examined while a rollout's old pods leave the fleet.
func (p pod) isObservable(isNamed bool) bool {
	isTerminating := p.Metadata.DeletionTimestamp != ""
	return p.Status.Phase == "Running" && (isNamed || !isTerminating) && isObjectName(p.Metadata.Name)
}

// hasDifferentOwner tells the pods of a workload from those of a canary or a job that has the same labels.
func (p pod) hasDifferentOwner(kind, name string) bool {
	switch kind {
	case "", "service":
		return false
	case "deployment":
		kind, name = "replicaset", name+"-"+p.Metadata.Labels["pod-template-hash"]
	}
	for _, owner := range p.Metadata.OwnerReferences {
		if owner.Controller {
			return !strings.EqualFold(owner.Kind, kind) || owner.Name != name
		}
	}
	return false
}

// listContainers includes sidecars, which are init containers that keep running.
func (p pod) listContainers() []container {
	sidecars := slices.DeleteFunc(slices.Clone(p.Spec.InitContainers), func(c container) bool {
		return c.RestartPolicy != "Always"
	})
	return slices.Concat(p.Spec.Containers, sidecars)
}

func (p pod) containerNames() (names []string) {
	for _, c := range p.listContainers() {
		names = append(names, c.Name)
	}
	return names
}

// resolvePort returns the number of a port, given that or its name.
func (p pod) resolvePort(port string) (string, bool) {
	for _, c := range p.listContainers() {
		if i := slices.IndexFunc(c.Ports,
			func(declaredPort containerPort) bool { return declaredPort.Name == port }); i >= 0 {
			return strconv.Itoa(c.Ports[i].ContainerPort), true
		}
	}
	return port, isPortNumber(port)
}

// findContainer finds the one that is named, or else the one behind a port. It does not guess among several, since
// a sidecar's limits would mislead every check.
func (p pod) findContainer(name, port string) (container, bool) {
	for _, c := range p.listContainers() {
		if slices.ContainsFunc(c.Ports,
			func(declaredPort containerPort) bool { return strconv.Itoa(declaredPort.ContainerPort) == port }) {
			name = cmp.Or(name, c.Name)
		}
	}
	if len(p.Spec.Containers) == 1 {
		name = cmp.Or(name, p.Spec.Containers[0].Name)
	}
	name = cmp.Or(name, p.Metadata.Annotations["kubectl.kubernetes.io/default-container"])
	if i := slices.Index(p.containerNames(), name); i >= 0 {
		return p.listContainers()[i], true
	}
	return container{}, false
}

func (p pod) findStatus(c container) (containerStatus, bool) {
	for _, status := range slices.Concat(p.Status.ContainerStatuses, p.Status.InitContainerStatuses) {
		if status.Name == c.Name {
			return status, true
		}
	}
	return containerStatus{}, false
}

func (s containerStatus) lastExit() *termination {
	return cmp.Or(s.State.Terminated, s.LastState.Terminated)
}

// describeStopReason says why a container is not running, or is empty.
func (p pod) describeStopReason(c container) string {
	status, _ := p.findStatus(c)
	var state string
	switch {
	case status.State.Waiting != nil:
		state = "container " + c.Name + " is in " + status.State.Waiting.Reason
	case status.State.Terminated != nil:
		state = "container " + c.Name + " has stopped"
	default:
		return ""
	}
	if exit := status.lastExit(); exit != nil {
		state += "; it last ended with " + exit.String()
	}
	return state
}
