package dashboard

import "strings"

// browserWords pairs advice of the API's that names a flag or a command with what says the same of these pages.
// What only the CLI or the operator can do is left as it is.
func browserWords() []string {
	return []string{
		"give one with --name", "give one under Options",
		"choose another --name, or first run slipway rm", "choose another name, or first remove",
		"add --replace if you mean that", "tick Replace if you mean that",
		"add --replace,", "tick Replace,",
		"another --name", "another name",
		"pass --dir with the server's folder", "give the server's folder under Options",
		"pass --dir, or", "give a folder under Options, or",
		"choose one with --command", "give one as the command under Options",
		"leave out --command", "leave the command empty",
		"leave out --ref and --dir", "leave the branch and the folder empty",
		"leave out --ref", "leave the branch empty",
		" with --ref and --dir", " with a branch and a folder under Options",
		"with another --ref", "another branch",
		"--with is for", "an extra requirement is for",
		"--header takes", "a header is written",
		"by deploying it with --header", "as a header, such as",
		"each --header", "its headers",
		"arguments that it needs after --", "arguments that it needs",
		"give values with --env", "give their values as secrets",
		"give --role member", "give member",
		"; check --team", "; check the address",
		"give --team one of:", "your teams are:",
		"see slipway ls", "see the list of servers",
		"see slipway member ls", "see the list of members",
		"see slipway token ls", "see the list of tokens",
		"leave out --expires, or give a shorter one", "give a shorter lifetime, or none",
		"add --made keep if you are only replacing it, or --made revoke if it leaked", "say what becomes of them",
		"for this token", "for you",
		"this token may not", "you may not",
	}
}

func forBrowser(message string) string {
	return strings.NewReplacer(browserWords()...).Replace(message)
}
