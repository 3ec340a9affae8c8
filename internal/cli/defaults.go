package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/workbench/workbench/internal/config"
)

// confirmationFlags are accepted only on the command line. As defaults, they would confirm prompts silently.
var confirmationFlags = []string{"yes", "force", "accept-risk", "skip-canary", "help", "version"}

type configKey struct{}

// applyDefaults sets each flag that is absent from the command line from the environment, or else the config file.
func applyDefaults(cmd *cobra.Command, _ []string) error {
	if err := applyEnvironment(cmd.Flags()); err != nil {
		return err
	}
	file, err := config.Load(cmd.Flag("config").Value.String(), listFlagNames(cmd.Root()))
	if err != nil {
		return err
	}
	for _, configuredFlag := range file.Flags {
		if flag := cmd.Flags().Lookup(configuredFlag.Name); flag != nil && !flag.Changed {
			if err := setFlag(flag, configuredFlag.Values); err != nil {
				return fmt.Errorf("%s:%d: %w", file.Path, configuredFlag.Line, err)
			}
		}
	}
	cmd.SetContext(context.WithValue(cmd.Context(), configKey{}, file))
	return nil
}

func applyEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "WORKBENCH_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := strings.TrimSpace(os.Getenv(variable))
		if value == "" || flag.Changed || slices.Contains(confirmationFlags, flag.Name) {
			return
		}
		if err := setFlag(flag, strings.Split(value, "\n")); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", variable, err))
		}
	})
	return errors.Join(errs...)
}

func setFlag(flag *pflag.Flag, values []string) error {
	if _, isRepeatable := flag.Value.(pflag.SliceValue); !isRepeatable && len(values) != 1 {
		return fmt.Errorf("--%s takes one value", flag.Name)
	}
	for _, value := range values {
		if err := flag.Value.Set(value); err != nil {
			return fmt.Errorf("--%s: %w", flag.Name, err)
		}
	}
	flag.Changed, flag.DefValue = true, flag.Value.String()
	return nil
}

// listFlagNames returns the flags of cmd and its subcommands that may have a default.
func listFlagNames(cmd *cobra.Command) (names []string) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(confirmationFlags, flag.Name) {
			names = append(names, flag.Name)
		}
	})
	for _, subcommand := range cmd.Commands() {
		names = append(names, listFlagNames(subcommand)...)
	}
	return names
}

// getConfig returns the config file that applyDefaults loaded.
func getConfig(cmd *cobra.Command) config.Config {
	file, _ := cmd.Context().Value(configKey{}).(config.Config)
	return file
}
