package configfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/workbench/workbench/internal/tuning"
)

const configMapKind = "configmap"

var (
	containerFormat = &yamlFormat{noun: "container", checkVariable: checkContainerVariable}
	configMapFormat = &yamlFormat{noun: "ConfigMap", checkVariable: checkConfigMapVariable}

	errNoKubernetesSets = errors.New("no Kubernetes workload with containers or ConfigMap found; " +
		"for Helm values inside another object, pass --values-path, as in spec.values.env")
)

// podSpecPaths are the key paths to the pod spec in a Pod, a CronJob, and every kind with a pod template:
// Deployments, StatefulSets, DaemonSets, Jobs and custom resources.
var podSpecPaths = [][]string{{"spec"}, {"spec", "template", "spec"},
	{"spec", "jobTemplate", "spec", "template", "spec"}}

func isKubernetesObject(document *yaml.Node) bool {
	return lookupField(document, "apiVersion") != nil && lookupField(document, "kind") != nil
}

func parseWorkload(object *yaml.Node) tuning.Workload {
	return tuning.Workload{
		Name: strings.ToLower(getScalar(lookupField(object, "kind"))) + "/" +
			getScalar(lookupField(object, "metadata", "name")),
		Namespace: getScalar(lookupField(object, "metadata", "namespace")),
	}
}

// findKubernetesSets returns the containers and ConfigMaps of objects.
func findKubernetesSets(objects []*yaml.Node) []variableSet {
	var sets []variableSet
	for _, object := range objects {
		// Aliases are not followed, because they could form a cycle.
		list := lookupField(object, "items")
		if list != nil && list.Kind == yaml.SequenceNode && object.Kind == yaml.MappingNode {
			sets = append(sets, findKubernetesSets(list.Content)...)
		}
		workload := parseWorkload(object)
		if strings.HasPrefix(workload.Name, configMapKind+"/") {
			set := newVariableSet(configMapFormat, nameMapping, []*yaml.Node{object}, "data")
			set.Workload, set.description = workload, workload.Name
			sets = append(sets, set)
		}
		for _, keys := range podSpecPaths {
			ancestors := []*yaml.Node{object}
			for _, name := range keys {
				ancestors = append(ancestors, lookupField(ancestors[len(ancestors)-1], name))
			}
			sets = append(sets, findContainers(workload, ancestors)...)
		}
	}
	return sets
}

// findContainers returns the containers of the pod spec that ends ancestors.
func findContainers(workload tuning.Workload, ancestors []*yaml.Node) []variableSet {
	var sets []variableSet
	for _, listName := range []string{"containers", "initContainers"} {
		key, list := findEntry(ancestors[len(ancestors)-1], listName)
		for _, container := range getSequenceItems(list) {
			containerAncestors := append(slices.Clip(ancestors), list, container)
			set := newVariableSet(containerFormat, nameValueList, containerAncestors, "env")
			workload.Container = getScalar(lookupField(container, "name"))
			set.Workload, set.description = workload, "container "+workload.Container+" of "+workload.Name
			set.isInitContainer, set.indent = listName != "containers", measureIndent(key, list)
			sets = append(sets, set)
		}
	}
	return sets
}

func checkContainerVariable(e *Edit, location variableLocation) error {
	if location.item == nil && lookupField(location.getOwner(), "envFrom") != nil {
		e.addNote("The container's envFrom may set %s too. This entry takes precedence.", location.name)
	}
	return nil
}

// newKeyNote applies to a key that is added to a ConfigMap.
const newKeyNote = "A container receives a new ConfigMap key as a variable only through envFrom."

func checkConfigMapVariable(e *Edit, location variableLocation) error {
	binaryValue := lookupField(location.getOwner(), "binaryData", location.name)
	if binaryValue != nil {
		return fmt.Errorf("line %d sets %s in binaryData, and data cannot repeat it", binaryValue.Line, location.name)
	}
	if location.item == nil {
		e.addNote(newKeyNote)
	}
	if getScalar(lookupField(location.getOwner(), "immutable")) == "true" {
		e.addNote("The ConfigMap is immutable: delete it before applying the file.")
	}
	e.addNote("Applying a ConfigMap restarts no pod: follow it with kubectl rollout restart.")
	return nil
}
