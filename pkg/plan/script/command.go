package script

import (
	"path"
	"slices"
	"strings"
)

// run checks one command, given as its words.
func (c *checker) run(s *scope, args []string) {
	// Each turn takes off one wrapper, such as env or sudo.
	for len(args) > 0 && c.spend(s, len(args)) {
		program := args[0]
		_, local := inRepository(s.resolve(program))
		if local && strings.Contains(program, "/") && !strings.Contains(program, "node_modules/.bin/") {
			c.executable(s, program)
			return
		}
		args = c.program(s, path.Base(program), args[1:])
	}
}

// program checks a program by its name, and returns the command that it wraps, if any.
func (c *checker) program(s *scope, name string, args []string) []string {
	switch name {
	case "curl", "wget", "nc", "ncat", "netcat", "ssh", "scp", "sftp", "rsync", "ftp":
		c.refuse(s, "runs "+show(append([]string{name}, args...)...)+", and a build may not use network or copy commands",
			"commit the files or depend on a package that has them")
	case "printenv":
		c.dumps(s, name)
	case "export":
		if len(parse(args, "").operands) == 0 {
			c.dumps(s, name)
		}
	case "env":
		return c.env(s, args)
	case "cd", "pushd":
		s.vars["OLDPWD"], s.dir = s.dir, s.resolve(changeTo(s, args))
	case "popd":
		s.dir = s.resolve(changeTo(s, []string{"-"}))
	case "eval", "cross-env-shell":
		c.shell(s, strings.Join(args, " "))
	case "trap":
		if a := parse(args, ""); len(a.operands) > 1 {
			c.shell(s.child(), a.operands[0])
		}
	case ".", "source":
		if len(args) > 0 {
			c.shellFile(s, args[0])
		}
	case "find":
		c.find(s, args)
	case "npx", "pnpx", "bunx":
		return c.npx(s, args)
	case "npm", "pnpm", "yarn", "bun":
		return c.packageManager(s, name, args)
	case "node":
		for _, script := range parse(args, "--run").values("--run") {
			c.script(s, c.nearest(s), script, nil)
		}
	case "npm-run-all", "npm-run-all2", "run-s", "run-p":
		c.runAll(s, args)
	case "concurrently", "conc":
		c.concurrently(s, args)
	case "turbo", "lerna":
		c.monorepo(s, args)
	default:
		if isShell(name) {
			c.startShell(s, args)
		}
		return wrapped(name, args)
	}
	return nil
}

// wrapped returns the command that a plain wrapper runs.
func wrapped(name string, args []string) []string {
	switch name {
	case "builtin", "nohup", "setsid", "busybox", "corepack", "cross-env":
		return skipAssignments(parse(args, "").operands)
	case "command":
		if a := parse(args, ""); !a.has("-v", "-V") {
			return a.operands
		}
	case "exec":
		return parse(args, "-a").operands
	case "sudo", "doas":
		return skipAssignments(parse(args, "-u -g -C -D -p --user --group").operands)
	case "nice", "stdbuf", "time":
		return parse(args, "-n -i -o -e -f").operands
	case "xargs":
		// Its input adds arguments, so `xargs env` is not a bare env.
		return append(slices.Clip(parse(args, "-I -n -P -L -d -E -s -a").operands), unknown)
	case "timeout":
		return after(parse(args, "-k -s --kill-after --signal").operands, 1)
	case "dotenv", "dotenvx":
		if i := slices.Index(args, "--"); i >= 0 {
			return args[i+1:]
		}
	case "uv", "poetry", "pipenv":
		if len(args) > 0 && args[0] == "run" {
			return parse(args[1:], "--with --python -p --extra --group --package --project --directory --env-file -m --module").operands
		}
	}
	return nil
}

func (c *checker) dumps(s *scope, name string) {
	c.refuse(s, "dumps the environment with "+show(name), "remove that")
}

func (c *checker) env(s *scope, args []string) []string {
	a := parse(args, "-u -C -S --unset --chdir --split-string")
	command := skipAssignments(a.operands)
	if split := a.values("-S", "--split-string"); len(split) > 0 {
		return append(append([]string{"env"}, strings.Fields(split[0])...), a.operands...)
	}
	if len(command) == 0 && !a.has("--version", "--help") {
		c.dumps(s, "env")
	}
	return command
}

func (c *checker) npx(s *scope, args []string) []string {
	a := parse(args, "-p --package -c --call -w --workspace --prefix --registry --cache")
	for _, command := range a.values("-c", "--call") {
		c.shell(s.child(), command)
	}
	if len(a.operands) == 0 || strings.HasPrefix(a.operands[0], "@") {
		return nil
	}
	name, _, _ := strings.Cut(a.operands[0], "@")
	return append([]string{name}, a.operands[1:]...)
}

// find looks at each -exec, which runs up to the next ";" or "+".
func (c *checker) find(s *scope, args []string) {
	for len(args) > 0 {
		flag := args[0]
		args = args[1:]
		if flag != "-exec" && flag != "-execdir" {
			continue
		}
		end := slices.IndexFunc(args, func(arg string) bool { return arg == ";" || arg == "+" })
		if end < 0 {
			return
		}
		c.run(s.child(), args[:end])
		args = args[end:]
	}
}

func changeTo(s *scope, args []string) string {
	if len(args) == 0 {
		return unknown
	}
	if dir := args[len(args)-1]; dir != "-" {
		return dir
	}
	return s.vars["OLDPWD"]
}

func skipAssignments(args []string) []string {
	for len(args) > 0 && strings.Contains(args[0], "=") {
		args = args[1:]
	}
	return args
}

func after(args []string, n int) []string { return args[min(n, len(args)):] }
