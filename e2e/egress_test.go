//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

func TestEgressRulesHoldFromTheFirstStartAndOutliveReleases(t *testing.T) {
	t.Parallel()
	p, name := shared, unique()
	database, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer database.Close()
	check(t, database.SetDeadline(time.Now().Add(patience)))
	rule := database.Addr().String()
	// It starts only if a name resolves, which asks nobody outside the sandbox. Its open tool opens a connection.
	source := folder(t, fixture(files{"index.js": `require("node:dns").lookup("api.example.com", (error) => { if (error) process.exit(1); ` + serverJS + fmt.Sprintf(`
		tools.open = () => new Promise((resolve, reject) => {
			const socket = require("node:net").connect(%d, "127.0.0.1", () => socket.write("hello\n", () => resolve("open"))).on("error", reject);
		})});`, database.Addr().(*net.TCPAddr).Port)}))

	p.deployFails(t, []string{source, "--name", name, "--egress", "none"}, "starting", "slipway egress add "+name+" api.example.com")
	contains(t, p.fail(t, "egress", "add", name, "https://api.example.com"), "host and port alone")
	equal(t, p.run(t, "egress", "add", name, "*.example.com:443"), "Rules: *.example.com:443\n")
	p.deploy(t, source, "--name", name)
	p.deploy(t, source, "--name", name)
	s := p.connect(t, name)
	contains(t, s.refused("open"), "ECONNREFUSED")

	lead := unique()
	p.run(t, "member", "add", lead, "--role", "admin")
	admin := p.withToken(t, "own", "--member", lead)
	contains(t, admin.fail(t, "egress", "add", name, rule), "only an operator")
	contains(t, admin.fail(t, "deploy", source, "--name", name, "--egress", rule), "only an operator")
	contains(t, p.withToken(t, unique(), "--scope", "deploy").fail(t, "deploy", source, "--name", name, "--egress", "public"), "can only deploy")
	p.run(t, "egress", "add", name, rule)
	eventually(t, "the running server connects", func() bool { _, err := s.try("open"); return err == nil })
	conn, err := database.Accept()
	check(t, err)
	defer conn.Close()
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	line, _ := bufio.NewReader(conn).ReadString('\n')
	equal(t, line, "hello\n")

	contains(t, p.fail(t, "deploy", source, "--name", name, "--replace"), "would inherit", rule)
	contains(t, admin.fail(t, "deploy", source, "--name", name, "--replace", "--egress", rule), "only an operator")
	admin.run(t, "egress", "set", name, rule, "api.example.com") // an admin may keep it, and take it away
	admin.run(t, "egress", "rm", name, rule)
	if _, err := conn.Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
		t.Errorf("got %v, want the open connection ended", err)
	}

	p.run(t, "rollback", name)
	eventually(t, "the traffic is stored", func() bool { return strings.Contains(p.run(t, "egress", "ls", name), "reached") })
	listing := strings.Join(strings.Fields(p.run(t, "egress", "ls", name)), " ")
	contains(t, listing, "Rules: api.example.com DESTINATION", "api.example.com denied", rule+" reached 1")
	p.run(t, "member", "set", lead, "--role", "member")
	eventually(t, "a member sees only the rules", func() bool { return admin.run(t, "egress", "ls", name) == "Rules: api.example.com\n" })
}
