package tuning

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/probes/agent"
)

// PersistenceInstructions holds the instructions that make settings survive a restart. A field that does not apply is
// empty.
type PersistenceInstructions struct {
	// Env holds a NAME=value line for each of the runtime's knobs.
	Env []string
	// Kubectl sets those variables and KubectlRevert restores them. Show KubectlWarning with both.
	Kubectl, KubectlRevert string
	// Go holds a line of code for each of the other knobs.
	Go []string
}

// KubectlWarning must accompany every kubectl command.
const KubectlWarning = "This restarts the pods."

// Workload identifies the container that kubectl changes. An empty Name or Container is printed as a placeholder.
type Workload struct {
	// Name is in kubectl's syntax: "deployment/checkout".
	Name                 string
	Namespace, Container string
}

// LookupRuntimeKnob returns the knob called name if the runtime also reads it from an upper-case environment variable.
func LookupRuntimeKnob(name string) (agent.Knob, bool) {
	for _, knob := range []agent.Knob{gogcKnob, gomemlimitKnob, gomaxprocsKnob} {
		if strings.EqualFold(name, knob.Name) {
			return knob, true
		}
	}
	return agent.Knob{}, false
}

var variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)

// IsVariable reports whether a name is that of an environment variable, and not of a knob.
func IsVariable(name string) bool { return variableName.MatchString(name) }

// FormatPersistence formats settings as environment variables, kubectl commands and Go statements. The reverse command
// removes a variable whose previous value is unknown or the runtime's default. An upper-case name is an application
// variable.
func FormatPersistence(settings []diagnosis.Setting, w Workload) PersistenceInstructions {
	var instructions PersistenceInstructions
	var set, reverse []string
	for _, s := range settings {
		name := strings.ToUpper(s.Knob)
		if _, ok := LookupRuntimeKnob(s.Knob); !ok && !IsVariable(s.Knob) {
			instructions.Go = append(instructions.Go, formatGoStatement(s))
			continue
		}
		instructions.Env = append(instructions.Env, name+"="+QuoteShellWord(s.To))
		set = append(set, QuoteShellWord(name+"="+s.To))
		if s.From == "" || s.From == map[string]string{"GOGC": "100", "GOMEMLIMIT": "off"}[name] {
			reverse = append(reverse, name+"-")
		} else {
			reverse = append(reverse, QuoteShellWord(name+"="+s.From))
		}
	}
	if len(set) > 0 {
		instructions.Kubectl, instructions.KubectlRevert = w.formatSetEnvCommand(set), w.formatSetEnvCommand(reverse)
	}
	return instructions
}

// ToSettings returns a change's knobs as settings.
func ToSettings(knobs []event.KnobChange) []diagnosis.Setting {
	settings := make([]diagnosis.Setting, len(knobs))
	for i, k := range knobs {
		settings[i] = diagnosis.Setting{Knob: k.Name, From: k.From, To: k.To, Live: true}
	}
	return settings
}

func (w Workload) formatSetEnvCommand(assignments []string) string {
	args := []string{"kubectl set env", QuoteShellWord(cmp.Or(w.Name, "deployment/NAME"))}
	if w.Namespace != "" {
		args = append(args, QuoteShellWord("--namespace="+w.Namespace))
	}
	// The flag defaults to every container, sidecars included. No container can be named in capitals, so the
	// placeholder changes nothing.
	args = append(args, QuoteShellWord("--containers="+cmp.Or(w.Container, "CONTAINER")))
	return strings.Join(append(args, assignments...), " ")
}

var shellSafeWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// QuoteShellWord quotes word for a POSIX shell, unless it needs no quotes.
func QuoteShellWord(word string) string {
	if shellSafeWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(sanitize.Line(word), "'", `'\''`) + "'"
}

// goStatements maps the last component of a knob's name to its Go statement, and its argument for no limit.
var goStatements = map[string]struct{ format, unlimited string }{
	"max-open":           {"db.SetMaxOpenConns(%s)", "0"},
	"max-idle":           {"db.SetMaxIdleConns(%s)", ""},
	"max-conns":          {"config.MaxConns = %s // before pgxpool.NewWithConfig", ""},
	"pool-size":          {"options.PoolSize = %s // before redis.NewClient", ""},
	"max-conns-per-host": {"transport.MaxConnsPerHost = %s // before its first request", "0"},
	"max-idle-per-host":  {"transport.MaxIdleConnsPerHost = %s // before its first request", ""},
	"weight":             {"sem := semaphore.NewWeighted(%s)", ""},
	"group-limit":        {"group.SetLimit(%s)", "-1"},
	"workers":            {"const workers = %s", ""},
	"limit":              {"limiter := agent.NewLimiter(%s, queue)", ""},
	"rate":               {"limiter.SetLimit(%s)", "rate.Inf"},
	"burst":              {"limiter.SetBurst(%s)", ""},
	agent.MutexProfile:   {"runtime.SetMutexProfileFraction(%s)", "0"},
}

func formatGoStatement(s diagnosis.Setting) string {
	call, ok := goStatements[s.Knob[strings.LastIndex(s.Knob, ".")+1:]]
	argument := s.To
	if s.To == "off" || s.To == "unlimited" {
		argument = call.unlimited
	} else if _, err := strconv.ParseFloat(s.To, 64); err != nil {
		argument = ""
	}
	if !ok || argument == "" {
		return sanitize.Line(fmt.Sprintf("// start %s at %s", s.Knob, s.To))
	}
	return fmt.Sprintf(call.format, argument)
}

func formatGoStatements(settings []diagnosis.Setting) string {
	return strings.Join(FormatPersistence(settings, Workload{}).Go, "\n")
}
