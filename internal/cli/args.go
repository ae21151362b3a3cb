package cli

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/urfave/cli/v3"

	"github.com/peer/peer"
)

// normalize rewrites a command line in the one form that urfave/cli reads
// without surprises: COMMAND --flag=value... -- OPERAND... That lets users write
// it as getopt would take it: flags after operands, -nx, -w5.
func normalize(commands []*cli.Command, words []string) ([]string, error) {
	var path, early []string
	for {
		if len(words) == 0 {
			if len(path) == 0 || slices.Contains(early, "--help") {
				return append(path, "--help"), nil
			}
			return nil, usageErrorf("%s needs one of %s: see '%s'", path[0], commandNames(commands), helpLine(path))
		}
		word := words[0]
		words = words[1:]
		switch {
		case word == "help" || word == "--help" || word == "-h":
			early = append(early, "--help")
			continue
		case word == "--socket" && len(words) > 0:
			early, words = append(early, word, words[0]), words[1:]
			continue
		case strings.HasPrefix(word, "--socket="):
			early = append(early, word)
			continue
		case word == "--version" || word == "-V":
			word = "version"
		case isFlag(word):
			return nil, usageErrorf("unexpected flag %s: flags follow the command, see '%s'", flagName(word), helpLine(path))
		}
		i := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(word) })
		if i < 0 {
			return nil, usageErrorf("unknown command %q: use one of %s", word, commandNames(commands))
		}
		path = append(path, commands[i].Name)
		if len(commands[i].Commands) == 0 {
			line := commandLine{command: commands[i], path: path, rest: append(early, words...)}
			return line.normalize()
		}
		commands = commands[i].Commands
	}
}

// commandLine sorts the words after a command into flags and operands.
type commandLine struct {
	command  *cli.Command
	path     []string
	rest     []string
	flags    []string
	operands []string
	// listed is set once --any or --all has stood in for NAME.
	listed bool
}

func (l *commandLine) normalize() ([]string, error) {
	for len(l.rest) > 0 {
		word := l.rest[0]
		if !isFlag(word) && l.commandIsNext() {
			break
		}
		l.rest = l.rest[1:]
		if word == "--" {
			// In "lock -- -name -- cmd" the second -- is ours too.
			if l.command.Category == groupRun && !l.commandIsNext() && len(l.rest) > 1 && l.rest[1] == "--" {
				l.rest = slices.Concat(l.rest[:1], l.rest[2:])
			}
			break
		}
		if word == "--help" || word == "-h" {
			return append(l.path, "--help"), nil
		}
		if !isFlag(word) {
			l.operands = append(l.operands, word)
		} else if err := l.readFlags(word); err != nil {
			return nil, err
		}
	}
	return slices.Concat(l.path, l.flags, []string{"--"}, l.operands, l.rest), nil
}

// commandIsNext reports whether the next operand starts the user's own command, whose flags are not ours.
func (l *commandLine) commandIsNext() bool {
	return l.command.Category == groupRun && (l.listed || len(l.operands) > 0)
}

// readFlags reads one long flag or a run of short ones.
func (l *commandLine) readFlags(word string) error {
	name, value, hasValue := strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
	if flag := l.lookup(name); flag != nil {
		return l.add(flag, value, hasValue)
	}
	for shorts := word[1:]; shorts != ""; {
		_, size := utf8.DecodeRuneInString(shorts)
		flag := l.lookup(shorts[:size])
		if flag == nil {
			return usageErrorf("unknown flag %s: see '%s'", flagName(word), helpLine(l.path))
		}
		shorts = shorts[size:]
		if takesValue(flag) {
			return l.add(flag, shorts, shorts != "")
		}
		l.flags = append(l.flags, "--"+flag.Names()[0])
	}
	return nil
}

func (l *commandLine) add(flag cli.Flag, value string, hasValue bool) error {
	name := flag.Names()[0]
	l.listed = l.listed || name == "any" || name == "all"
	if takesValue(flag) && !hasValue {
		if len(l.rest) == 0 || l.rest[0] == "--" {
			return usageErrorf("--%s needs a value: see '%s'", name, helpLine(l.path))
		}
		value, hasValue, l.rest = l.rest[0], true, l.rest[1:]
	}
	if hasValue {
		name += "=" + value
	}
	l.flags = append(l.flags, "--"+name)
	return nil
}

func (l *commandLine) lookup(name string) cli.Flag {
	for _, flag := range l.command.Flags {
		if slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
}

func takesValue(flag cli.Flag) bool {
	_, toggle := flag.(*cli.BoolFlag)
	return !toggle
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

// flagName drops a flag's value, which may be a secret.
func flagName(word string) string {
	name, _, _ := strings.Cut(word, "=")
	return name
}

func helpLine(path []string) string { return strings.Join(append([]string{"peer help"}, path...), " ") }

func commandNames(commands []*cli.Command) string {
	var names []string
	for _, command := range commands {
		if !command.Hidden {
			names = append(names, command.Name)
		}
	}
	return strings.Join(names, ", ")
}

// operands returns the arguments of c, one for each of names, and rejects any
// more or fewer. A name in brackets is optional, and comes back empty if left out.
func operands(c *cli.Command, names ...string) ([]string, error) {
	given := c.Args().Slice()
	if len(given) > len(names) {
		return nil, usageErrorf("unexpected argument %q: the usage is '%s'", given[len(names)], synopsis(c))
	}
	for _, name := range names[len(given):] {
		if name[0] != '[' {
			return nil, usageErrorf("%s is missing: the usage is '%s'", name, synopsis(c))
		}
		given = append(given, "")
	}
	return given, nil
}

// synopsis is the first usage line of the command.
func synopsis(c *cli.Command) string {
	line, _, _ := strings.Cut(c.UsageText, "\n")
	return line
}

// exclusive rejects a command line that sets more than one of the flags.
func exclusive(c *cli.Command, flags ...string) error {
	set := slices.DeleteFunc(slices.Clone(flags), func(name string) bool { return !c.IsSet(name) })
	if len(set) > 1 {
		return usageErrorf("--%s and --%s contradict each other: drop one", set[0], set[1])
	}
	return nil
}

// nameOperand returns the one argument of a command that takes NAME.
func nameOperand(c *cli.Command) (string, error) {
	args, err := operands(c, "NAME")
	if err != nil {
		return "", err
	}
	return args[0], peer.CheckName(args[0])
}

// patternOperand returns the argument of a command that takes [PATTERN].
func patternOperand(c *cli.Command) (string, error) {
	args, err := operands(c, "[PATTERN]")
	if err != nil || args[0] == "" {
		return "", err
	}
	return args[0], peer.CheckPattern(args[0])
}
