// Package config reads the config file: thresholds, objectives, waivers and defaults for flags.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/units"
)

// Config is a config file's content.
type Config struct {
	// Path is empty where there is no file.
	Path string
	// Events has a setting for each threshold and an answer for each waiver. They have no target and no time.
	Events []event.Event
	Flags  []Flag
}

// Flag is a default for a command-line flag. One that can be repeated may have several values.
type Flag struct {
	Name   string
	Values []string
	Line   int
}

// maxMebibytes limits the file size. A config that sets every key is a few KiB.
const maxMebibytes = 1

// Load reads the file at path. If path is empty, it reads workbench/config.yaml in the user's config directory, if
// that exists. The working directory is never searched: a checkout must not control where credentials are sent.
// flags lists the valid keys of the flags section.
func Load(path string, flags []string) (Config, error) {
	isOptional := path == ""
	if isOptional {
		directory, err := os.UserConfigDir()
		if err != nil {
			return Config{}, nil // A user without a home has no config
		}
		path = filepath.Join(directory, "workbench", "config.yaml")
	}
	file, err := os.Open(path)
	if isOptional && errors.Is(err, fs.ErrNotExist) {
		return Config{}, nil
	} else if err != nil {
		return Config{}, fmt.Errorf("read config file: %w", err)
	}
	defer file.Close()
	text, err := sanitize.Read(file, maxMebibytes)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	c := Config{Path: path}
	if err := c.parseDocument(text, flags); err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func (c *Config) parseDocument(text []byte, flags []string) error {
	// Text copied from a web page has no-break spaces, which YAML does not treat as whitespace.
	text = bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" "))
	sections := map[string]section{
		"thresholds": {"threshold", listThresholdNames(""), c.setThreshold},
		"objective": {"objective", listThresholdNames(objectivePrefix),
			func(name string, v *yaml.Node) error { return c.setThreshold(objectivePrefix+name, v) }},
		"routes":  {"route", nil, c.setRouteObjectives},
		"waivers": {"checklist item", listItemIDs(), c.addWaiver},
		"flags":   {"flag", flags, c.setFlag},
	}
	topLevel := section{"section", []string{"thresholds", "objective", "routes", "waivers", "flags"},
		func(name string, v *yaml.Node) error {
			return sections[name].parseSection(v)
		}}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%w\nThe file must be YAML: \"name: value\" lines, indented with spaces and not tabs",
				err)
		}
		for _, root := range document.Content {
			if err := topLevel.parseSection(root); err != nil {
				return err
			}
		}
	}
}

const objectivePrefix = "objective-"

// listThresholdNames returns the threshold names that start with prefix, with prefix removed.
func listThresholdNames(prefix string) (names []string) {
	for _, t := range diagnosis.ListThresholds() {
		if name, hasPrefix := strings.CutPrefix(t.Name, prefix); hasPrefix &&
			!strings.HasPrefix(name, objectivePrefix) {
			names = append(names, name)
		}
	}
	return names
}

func listItemIDs() (ids []string) {
	for _, text := range checklist.ListTexts() {
		ids = append(ids, text.ID)
	}
	return ids
}

func (c *Config) setThreshold(name string, node *yaml.Node) error {
	thresholds := diagnosis.ListThresholds()
	t := thresholds[slices.IndexFunc(thresholds, func(t diagnosis.Threshold) bool { return t.Name == name })]
	return c.addNumericSetting(event.Threshold(name), name, t.Unit, node)
}

func (c *Config) setRouteObjectives(route string, node *yaml.Node) error {
	objectives := map[string]diagnosis.RouteObjective{}
	for _, objective := range diagnosis.ListRouteObjectives() {
		objectives[objective.Name] = objective
	}
	return section{"objective", slices.Sorted(maps.Keys(objectives)), func(name string, value *yaml.Node) error {
		return c.addNumericSetting(objectives[name].SettingName(route), route+" "+name, objectives[name].Unit, value)
	}}.parseSection(node)
}

// addNumericSetting parses a positive value. name is the key as an error states it.
func (c *Config) addNumericSetting(settingName event.SettingName, name string, unit units.Unit, node *yaml.Node) error {
	value, err := unit.Parse(node.Value)
	if err == nil && value == 0 {
		err = errors.New("value must be greater than 0; to disable a checklist item, use a waiver")
	}
	if err != nil {
		return fmt.Errorf("line %d: %s: %w", node.Line, name, err)
	}
	setting := event.Setting{Name: settingName, Value: strconv.FormatFloat(value, 'g', -1, 64), Origin: "config"}
	c.Events = append(c.Events, event.Event{Setting: &setting})
	return nil
}

func (c *Config) addWaiver(item string, node *yaml.Node) error {
	reason := strings.TrimSpace(node.Value)
	if node.ShortTag() != "!!str" || reason == "" {
		return fmt.Errorf("line %d: the waiver of %s needs a reason as a string", node.Line, item)
	}
	c.Events = append(c.Events, event.Event{Answer: &event.Answer{Item: item, Reply: event.Waived, Text: reason}})
	return nil
}

func (c *Config) setFlag(name string, node *yaml.Node) error {
	flag, values := Flag{Name: name, Line: node.Line}, []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		values = node.Content
	}
	for _, value := range values {
		if value.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: %s takes a value or a list of values; quote one that contains a colon",
				value.Line, name)
		}
		flag.Values = append(flag.Values, value.Value)
	}
	c.Flags = append(c.Flags, flag)
	return nil
}
