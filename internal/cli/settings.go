package cli

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-envparse"
	"github.com/urfave/cli/v3"
)

// applySettings reads a file of PEER_FLAG=VALUE lines, and sets each flag that
// c has and was not given. An empty path is no file.
//
// systemd's EnvironmentFile= would do the same, but it passes over a misspelt
// name or a line behind a byte order mark.
func applySettings(c *cli.Command, path string) error {
	if path == "" {
		return nil
	}
	text, _, err := readSmallFile(path)
	if err != nil {
		return usageErrorf("cannot read the settings file (%w): give --settings a file that this user can read", err)
	}
	values, err := parseSettings(text)
	if err != nil {
		return usageErrorf("the settings file %s %w", path, err)
	}
	for _, f := range c.Flags {
		name := f.Names()[0]
		if value := values[name]; value != "" && !c.IsSet(name) {
			if err := c.Set(name, value); err != nil {
				return usageErrorf("the settings file %s: %w", path, err)
			}
		}
	}
	return nil
}

// parseSettings checks a settings file against the flags of up, and returns
// its values by flag name. Errors quote no line: it might hold the key.
func parseSettings(text []byte) (map[string]string, error) {
	switch {
	case len(text) >= maxSmallFile:
		return nil, fmt.Errorf("is longer than %d bytes: check the path", maxSmallFile-1)
	case bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("is saved as UTF-16, or is not text: save it as UTF-8")
	}
	lines := strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n", "\t", " ").Replace(string(text))
	flags, values := upCommand().Flags, map[string]string{}
	for i, line := range strings.Split(lines, "\n") {
		pairs, err := envparse.Parse(strings.NewReader(line))
		if bad, ok := errors.AsType[*envparse.ParseError](err); ok {
			return nil, fmt.Errorf("is wrong on line %d (%w): write NAME=VALUE, as in PEER_EXPECT=3, or start the line with #", i+1, bad.Err)
		}
		for variable, value := range pairs {
			if err := addSetting(values, flags, variable, value); err != nil {
				return nil, fmt.Errorf("is wrong on line %d: %w", i+1, err)
			}
		}
	}
	return values, nil
}

func addSetting(values map[string]string, flags []cli.Flag, variable, value string) error {
	i := slices.IndexFunc(flags, func(f cli.Flag) bool {
		return slices.Contains(f.(cli.DocGenerationFlag).GetEnvVars(), variable)
	})
	switch {
	case variable == "PEER_KEY":
		return errors.New("the key does not belong here: keep it in a private file of its own")
	case !strings.HasPrefix(variable, "PEER_"):
		return errors.New("the name does not start with PEER_: see 'peer help up' for the names")
	case i < 0 || variable == "PEER_SETTINGS":
		return fmt.Errorf("%s is not a setting: see 'peer help up' for the names", variable)
	}
	name := flags[i].Names()[0]
	if _, again := values[name]; again {
		return fmt.Errorf("%s is set twice: keep one line, with commas between several addresses", variable)
	}
	values[name] = value
	if err := checkValue(flags[i], value); err != nil {
		return fmt.Errorf("bad value for %s: %w", variable, err)
	}
	return nil
}

// checkValue reports why f would refuse value. An empty value is the default.
func checkValue(f cli.Flag, value string) error {
	if value == "" {
		return nil
	}
	if !takesValue(f) {
		if _, err := strconv.ParseBool(value); err != nil {
			return errors.New("give true or false")
		}
	}
	return f.Set(f.Names()[0], value)
}
