package githubtest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

const authorName, authorEmail = "githubtest", "githubtest@example.invalid"

// git runs a command on the repository, with none of the host's settings.
func (r *Repo) git(stdin string, args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"--git-dir=" + r.dir, "-c", "user.name=" + authorName, "-c", "user.email=" + authorEmail}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	cmd.Stdin = strings.NewReader(stdin)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, stderr.String())
	}
	return string(out), nil
}

type commit struct {
	sha, message        string
	authored, committed time.Time
}

func (r *Repo) lookUp(ref string) (commit, error) {
	out, err := r.git("", "log", "-1", "--format=%H %at %ct%n%B", "--end-of-options", ref+"^{commit}", "--")
	if err != nil {
		return commit{}, err
	}
	head, message, _ := strings.Cut(out, "\n")
	c := commit{message: strings.TrimSpace(message)}
	var authored, committed int64
	_, err = fmt.Sscan(head, &c.sha, &authored, &committed)
	c.authored, c.committed = time.Unix(authored, 0), time.Unix(committed, 0)
	return c, err
}
