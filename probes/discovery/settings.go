package discovery

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes"
)

// readSettings returns the settings that the pod declares for one of its containers.
func (p pod) readSettings(c container) (settings []event.Setting) {
	addSetting := func(name event.SettingName, value string) {
		if value != "" {
			settings = append(settings, event.Setting{Name: name, Value: probes.SanitizeOutput(value), Origin: "pod"})
		}
	}
	status, hasStarted := p.findStatus(c)
	limits := cmp.Or(status.Resources, &c.Resources).Limits
	for _, limit := range []struct {
		name     event.SettingName
		resource string
	}{{event.CPUs, "cpu"}, {event.MemoryLimit, "memory"}} {
		if value := parseQuantity(cmp.Or(limits[limit.resource], p.Spec.Resources.Limits[limit.resource])); value > 0 {
			addSetting(limit.name, formatNumber(value))
		}
	}
	addSetting(event.GOGC, parseGOGC(p.resolveEnvVar(c, "GOGC")))
	addSetting(event.GOMEMLIMIT, parseGOMEMLIMIT(p.resolveEnvVar(c, "GOMEMLIMIT")))
	addSetting(event.GOMAXPROCS, parseGOMAXPROCS(p.resolveEnvVar(c, "GOMAXPROCS")))
	addSetting(event.Version, parseImageVersion(c.Image))
	if hasStarted {
		addSetting(event.Restarts, strconv.Itoa(status.RestartCount))
	}
	if exit := status.lastExit(); exit != nil {
		addSetting(event.LastExit, exit.String())
		if exit.StartedAt.Unix() > 0 && exit.FinishedAt.Unix() > 0 {
			addSetting(event.LastRunStart, strconv.FormatInt(exit.StartedAt.Unix(), 10))
			addSetting(event.LastRunEnd, strconv.FormatInt(exit.FinishedAt.Unix(), 10))
		}
	}
	return settings
}

func formatNumber(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

// parseQuantity reads a Kubernetes quantity, or returns 0.
func parseQuantity(text string) float64 {
	if milli, ok := strings.CutSuffix(text, "m"); ok {
		return parseQuantity(milli) / 1000
	}
	value, _ := units.Bytes.Parse(text)
	return value
}

// resolveEnvVar returns a value that the pod itself holds. ConfigMaps and Secrets are not read.
func (p pod) resolveEnvVar(c container, name string) string {
	for _, v := range slices.Backward(c.Env) {
		if v.Name != name {
			continue
		}
		field := v.ValueFrom.ResourceFieldRef
		if field == nil {
			return v.Value
		}
		owner, _ := p.findContainer(cmp.Or(field.ContainerName, c.Name), "")
		kind, resource, _ := strings.Cut(field.Resource, ".")
		resourceQuantities := map[string]map[string]string{"limits": owner.Resources.Limits,
			"requests": owner.Resources.Requests}[kind]
		// Without a limit the kubelet substitutes the node's capacity, which is unknown here.
		if amount := parseQuantity(resourceQuantities[resource]); amount > 0 {
			// In thousandths and rounded up, as the kubelet computes it.
			return formatNumber(math.Ceil(math.Round(1000*amount) / math.Round(1000*cmp.Or(parseQuantity(field.Divisor),
				1))))
		}
		break
	}
	return ""
}

func parseGOGC(text string) string {
	if text == "off" {
		return "-1"
	}
	if percent, err := strconv.ParseInt(text, 10, 32); err == nil {
		return formatNumber(float64(max(percent, -1)))
	}
	return ""
}

func parseGOMAXPROCS(text string) string {
	if procCount, err := strconv.ParseInt(text, 10, 32); err == nil && procCount > 0 {
		return formatNumber(float64(procCount))
	}
	return ""
}

var byteCountPattern = regexp.MustCompile(`^\d+(B|[KMGT]iB)?$`)

func parseGOMEMLIMIT(text string) string {
	if limit, err := units.Bytes.Parse(text); err == nil && byteCountPattern.MatchString(text) &&
		limit < math.MaxInt64 {
		return formatNumber(limit)
	}
	return ""
}

// parseImageVersion returns an image's tag, or else the start of its digest.
func parseImageVersion(image string) string {
	name, digest, _ := strings.Cut(image, "@")
	_, tag, _ := strings.Cut(name[strings.LastIndexByte(name, '/')+1:], ":")
	return cmp.Or(tag, digest[:min(len(digest), len("sha256:")+12)])
}
