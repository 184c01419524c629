//go:build linux

package e2e

import (
	"os"
	"testing"
)

func TestASecretFinishesAnHTTPServerThatExitedForWantOfIt(t *testing.T) {
	t.Parallel()
	source := files{}
	for _, file := range []string{"pyproject.toml", "server.py"} {
		text, err := os.ReadFile("../examples/python-http/" + file)
		check(t, err)
		source[file] = string(text)
	}
	source["server.py"] = "import os\nKEY = os.environ['WEATHER_KEY']\n" + source["server.py"]
	name := unique()
	shared.deployFails(t, []string{folder(t, source), "--name", name}, "starting", "Next: slipway secret set "+name+" WEATHER_KEY")

	lacks(t, shared.run(t, "secret", "set", name, "WEATHER_KEY=sunny"), "installing", "building")
	s := shared.connect(t, name)
	equal(t, s.call("env", "name", "WEATHER_KEY"), "sunny")
	shared.run(t, "restart", name)
	s.greets()
}
