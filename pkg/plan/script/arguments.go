package script

import (
	"slices"
	"strings"
)

// arguments is a command line split into flags and operands.
type arguments struct {
	flags    map[string][]string
	operands []string
}

// parse reads the flags up to the first operand. valued lists, between spaces, those that take a value.
func parse(args []string, valued string) arguments {
	a := arguments{flags: map[string][]string{}, operands: args}
	a.readFlags(valued)
	if len(a.operands) > 0 && a.operands[0] == "--" {
		a.operands = a.operands[1:]
	}
	return a
}

// parseAll reads flags wherever they stand before "--".
func parseAll(args []string, valued string) arguments {
	a := arguments{flags: map[string][]string{}, operands: args}
	var operands []string
	for {
		a.readFlags(valued)
		if len(a.operands) == 0 || a.operands[0] == "--" {
			break
		}
		operands = append(operands, a.operands[0])
		a.operands = a.operands[1:]
	}
	a.operands = append(operands, after(a.operands, 1)...)
	return a
}

func (a *arguments) readFlags(valued string) {
	takesValue := strings.Fields(valued)
	for len(a.operands) > 0 && strings.HasPrefix(a.operands[0], "-") && a.operands[0] != "--" {
		flag, value, attached := strings.Cut(a.operands[0], "=")
		a.operands = a.operands[1:]
		// In a cluster such as -euo, each letter is a flag and the last may take a value.
		if len(flag) > 2 && len(flag) <= 6 && flag[1] != '-' && flag != "-ws" && !slices.Contains(takesValue, flag[:2]) {
			for _, letter := range flag[1 : len(flag)-1] {
				a.flags["-"+string(letter)] = []string{""}
			}
			flag = "-" + flag[len(flag)-1:]
		}
		if !attached && slices.Contains(takesValue, flag) && len(a.operands) > 0 {
			value, a.operands = a.operands[0], a.operands[1:]
		}
		a.flags[flag] = append(a.flags[flag], value)
	}
}

func (a arguments) has(flags ...string) bool { return len(a.values(flags...)) > 0 }

func (a arguments) values(flags ...string) []string {
	var values []string
	for _, flag := range flags {
		values = append(values, a.flags[flag]...)
	}
	return values
}
