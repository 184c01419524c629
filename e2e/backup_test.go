//go:build linux

package e2e

import (
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slipway-mcp/slipway/pkg/access"
	"github.com/slipway-mcp/slipway/pkg/bus"
	"github.com/slipway-mcp/slipway/pkg/cluster"
	"github.com/slipway-mcp/slipway/pkg/cluster/clustertest"
	"github.com/slipway-mcp/slipway/pkg/store"
)

func TestABackupGoesFromUpToAClusterAndBack(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	first, source := upAlone(t), folder(t, version(1))
	name := first.deploy(t, source, "--env", "KEY=hush-hush").Name
	check(t, os.WriteFile(source+"/version", []byte("2"), 0o644))
	first.deploy(t, source)
	first.run(t, "config", "set", name, "member-keys", "OWN")
	first.run(t, "secret", "set", name, "OWN=mine", "--mine")
	first.addRegistry(t, "registry-token", "@acme", "https://127.0.0.1:1/npm")
	configured := first.endpoint(t, name)
	s := configured.connect(t)
	s.call("remember", "text", "from up")
	s.call("log", "text", "early line")
	first.awaitLog(t, name, "early line")
	between := "--since=" + time.Now().Format(time.RFC3339Nano)
	s.call("log", "text", "late line")
	s.greets()
	first.awaitLog(t, name, "late line")

	// holds uses the first platform's token and client configuration.
	holds := func(url, want string) (platform, session) {
		t.Helper()
		p, e := platform{url, first.Token}, configured
		e.URL = url + strings.TrimPrefix(e.URL, first.URL)
		s := e.connect(t)
		equal(t, strings.Join([]string{s.version(), s.call("env", "name", "KEY"), s.call("env", "name", "OWN"), s.call("recall")}, " "), want)
		contains(t, p.run(t, "logs", name), "early line", "late line")
		contains(t, p.run(t, "logs", name, between), "late line")
		lacks(t, p.run(t, "logs", name, between), "early line")
		contains(t, p.audited(t), "POST registries", "admin ok remember")
		contains(t, p.audited(t, between), "admin ok greet")
		lacks(t, p.audited(t, between), "POST registries")
		return p, s
	}

	contains(t, first.run(t, "backup", in("up"), "--keys", in("keys"), "--data", first.data), "not in the backup", "secrets.key: copied", "registries.key: copied")
	info, err := os.Stat(in("up"))
	check(t, err)
	equal(t, info.Mode(), 0o600)
	lacks(t, readText(t, in("up")), "AGE-SECRET-KEY", "hush-hush", "registry-token", first.Token)
	contains(t, first.fail(t, "backup", in("keys/secrets.key")), "is not a backup")
	contains(t, first.fail(t, "restore", in("up"), "--server", name), "is running", "nothing was restored")
	check(t, first.stop())
	refusesToRestore(t, in, first.data)

	check(t, os.WriteFile(in("keys/github.json"), []byte(`{"api_url": "http://127.0.0.1:1", "pem": "app-key", "webhook_secret": "signs"}`), 0o600))
	c := restoreCluster(t, in("up"), in("keys"))
	contains(t, readText(t, c.Credentials+"/webhook/github.json"), "signs")
	lacks(t, readText(t, c.Credentials+"/webhook/github.json"), "app-key")
	p, s := holds(c.URL, "2 hush-hush mine from up")
	contains(t, p.run(t, "rollback", name), "back to release 1")
	p.run(t, "secret", "set", name, "OWN=changed", "--mine")
	equal(t, s.call("env", "name", "OWN"), "changed")
	s.call("remember", "text", "from the cluster")
	p.run(t, "backup", in("cluster"), "--keys", in("keys"), "--credentials", c.Credentials)
	contains(t, p.fail(t, "restore", in("up"), "--keys", in("keys"), "--nats", c.NATSURLs, "--credentials", c.Credentials), "has a platform's data")

	// The spawner's disk is lost.
	spawner, whole := c.Of("spawner")[0], readText(t, in("cluster"))
	check(t, spawner.Stop())
	check(t, os.Rename(spawner.Data, spawner.Data+"-lost"))
	check(t, spawner.Start())
	contains(t, p.fail(t, "backup", in("cluster")), "lacks the /data of", "default/"+name+" for admin", "not running")
	equal(t, readText(t, in("cluster")) == whole, true)
	contains(t, p.fail(t, "restore", in("cluster.incomplete"), "--server", name), "use an earlier one")
	contains(t, p.run(t, "restore", in("cluster"), "--server", name, "--member", "admin"), "Restored the data")
	equal(t, s.call("recall"), "from the cluster")

	p.run(t, "restore", in("cluster"), "--keys", c.Credentials, "--data", in("last"))
	contains(t, readText(t, in("last/github.json")), "app-key", "signs")
	last := &process{data: in("last"), env: first.env}
	check(t, last.start())
	t.Cleanup(func() { check(t, last.stop()) })
	holds(last.URL, "1 hush-hush changed from the cluster")
	check(t, last.stop())
	withStore(t, last.data, func(records *store.Store) {
		key, err := access.LoadRegistriesKey(t.Context(), records, in("last/registries.key"))
		check(t, err)
		teams, err := records.Registries.List(t.Context(), ">")
		check(t, err)
		token, err := key.Open(teams[0].Key, teams[0].Value[0])
		check(t, err)
		equal(t, token, "registry-token")
	})
	refusesANewerFormat(t, last, name)
}

func refusesToRestore(t *testing.T, in func(string) string, used string) {
	whole := readText(t, in("up"))
	for name, text := range map[string]string{
		"cut": whole[:len(whole)-1], "damaged": strings.Replace(whole, "late line", "late lime", 1), "newer": strings.Replace(whole, "format ", "format 9", 1),
	} {
		check(t, os.WriteFile(in(name), []byte(text), 0o600))
	}
	check(t, access.EnsureKeyFile(in("wrong/secrets.key")))
	for _, c := range []struct{ file, keys, data, want string }{
		{"cut", "keys", in("new"), "cut short or damaged"},
		{"damaged", "keys", in("new"), "cut short or damaged"},
		{"newer", "keys", in("new"), "has format 9"},
		{"up", "none", in("new"), "secrets.key is not in"},
		{"up", "wrong", in("new"), "not the key of this backup"},
		{"up", "keys", used, "has a platform's data"},
	} {
		contains(t, platform{}.fail(t, "restore", in(c.file), "--keys", in(c.keys), "--data", c.data), c.want)
	}
	_, err := os.Stat(in("new"))
	equal(t, os.IsNotExist(err), true)

	check(t, os.Rename(in("keys/secrets.key"), in("wrong/secrets.key")))
	contains(t, platform{}.run(t, "restore", in("up"), "--keys", in("wrong"), "--data", in("new")), "no registries.key", "slipway registry add")
	check(t, os.Rename(in("wrong/secrets.key"), in("keys/secrets.key")))
	withStore(t, in("new"), func(records *store.Store) {
		_, err := access.LoadRegistriesKey(t.Context(), records, in("new/registries.key"))
		check(t, err)
	})
}

func restoreCluster(t *testing.T, file, keys string) *clustertest.Cluster {
	program, err := natsServer()
	check(t, err)
	c, err := clustertest.New(clustertest.Config{Dir: t.TempDir(), Slipway: binary, NATS: program, Env: environment(),
		Counts: map[string]int{"control": 1, "webhook": 0, "fetcher": 0, "builder": 0, "spawner": 1, "gateway": 1}})
	t.Cleanup(func() {
		if check(t, c.Stop()); t.Failed() {
			t.Log(c.Log())
		}
	})
	check(t, err)
	for _, nats := range c.Of(clustertest.NATS) {
		check(t, nats.Start())
	}
	made := readText(t, filepath.Join(c.Credentials, "spawner", "secrets.key"))
	platform{}.run(t, "restore", file, "--keys", keys, "--nats", c.NATSURLs, "--credentials", c.Credentials)
	aside, _ := filepath.Glob(filepath.Join(c.Credentials, "spawner", "secrets.key.before-*"))
	equal(t, readText(t, strings.Join(aside, " ")), made)
	check(t, c.Start())
	b, err := cluster.Connect(c.NATSURLs, c.Credentials, bus.Control)
	check(t, err)
	defer b.Close()
	for info := range b.JS.ListStreams(t.Context()).Info() {
		equal(t, info.Config.Replicas, 3)
	}
	return c
}

func refusesANewerFormat(t *testing.T, p *process, name string) {
	setFormat := func(format int) {
		withBus(t, p.data, func(b *bus.Bus) {
			_, err := b.JS.Publish(t.Context(), "$KV.meta.format", []byte(strconv.Quote(strconv.Itoa(format))))
			check(t, err)
		})
	}
	state := func() (all string) {
		withBus(t, p.data, func(b *bus.Bus) {
			for info := range b.JS.ListStreams(t.Context()).Info() {
				all += info.Config.Name + " " + strconv.FormatUint(info.State.LastSeq, 10) + "\n"
			}
		})
		for _, file := range []string{"client.json", "secrets.key", "registries.key", "node"} {
			all += readText(t, filepath.Join(p.data, file))
		}
		return all
	}
	setFormat(store.Format + 1)
	before := state()
	contains(t, platform{}.fail(t, "up", "--data", p.data, "--listen=127.0.0.1:0"), "has format "+strconv.Itoa(store.Format+1), "run the newer slipway")
	equal(t, state(), before)
	setFormat(store.Format)
	check(t, p.start())
	equal(t, p.run(t, "call", name, "recall"), "from the cluster\n")
}

// withBus opens the NATS of a platform that is not running.
func withBus(t *testing.T, data string, use func(*bus.Bus)) {
	server, err := bus.Embed(filepath.Join(data, "nats"), slog.New(slog.DiscardHandler))
	check(t, err)
	defer server.Close()
	b, err := server.Connect(bus.Control)
	check(t, err)
	defer b.Close()
	use(b)
}

func withStore(t *testing.T, data string, use func(*store.Store)) {
	withBus(t, data, func(b *bus.Bus) {
		records, err := store.Open(t.Context(), b)
		check(t, err)
		use(records)
	})
}
