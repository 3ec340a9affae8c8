package scrub

import (
	"strings"
)

var (
	getFlagNamePattern = compileLazily(`^(--[A-Za-z][\w.-]{0,63}|-[a-z][a-z._-]{0,63}|-[A-Z])$`)
	// getTuningFlagPattern and getTuningValuePattern select the values that can explain a difference between replicas.
	getTuningFlagPattern = compileLazily(`(?i)worker|pool|conn|thread|proc|concurren|parallel|limit|max|min|timeout|` +
		`interval|retention|size|gc|mem|cache|batch|buffer|queue|rate|burst`)
	getTuningValuePattern = compileLazily(`^(true|false|off|(\d{1,12}(\.\d{1,6})?([nuµm]?s|[mhd%]|[kKMGT]?i?B?)){1,3})$`)
)

// Arguments returns a command line with only its program, its flag names and the numeric or boolean values of tuning
// flags. Everything else is hidden.
func Arguments(arguments []string) []string {
	scrubbedOutput := make([]string, len(arguments))
	for i, argument := range arguments {
		name, value, hasValue := strings.Cut(argument, "=")
		switch {
		case i == 0:
			program, _, _ := strings.Cut(argument, " ") // A process can rewrite argv[0] to hold all its arguments.
			scrubbedOutput[i] = Text(program)
		case isTuningSetting(arguments[i-1], argument):
			scrubbedOutput[i] = argument
		case !isFlagName(name, hasValue), !strings.HasPrefix(name, "--") && expectsSecret(arguments[i-1]):
			scrubbedOutput[i] = Hidden
		case hasValue && !isTuningSetting(name, value):
			scrubbedOutput[i] = name + "=" + Hidden
		default:
			scrubbedOutput[i] = argument
		}
	}
	return scrubbedOutput
}

// isFlagName tells a flag from a one-letter flag with an attached value, such as -psecret. Go's flag package also
// writes long names with one dash, so those count only with "=" or a tuning word.
func isFlagName(name string, hasValue bool) bool {
	isAmbiguous := len(name) > 2 && name[1] != '-' && !hasValue && !getTuningFlagPattern().MatchString(name)
	return getFlagNamePattern().MatchString(name) && !isAmbiguous && Text(name) == name
}

func expectsSecret(flag string) bool {
	return getFlagNamePattern().MatchString(flag) && (flag == "-p" || getSecretNamePattern().MatchString(flag))
}

func isTuningSetting(flag, value string) bool {
	return getFlagNamePattern().MatchString(flag) && getTuningFlagPattern().MatchString(flag) &&
		!getSecretNamePattern().MatchString(flag) &&
		getTuningValuePattern().MatchString(value)
}
