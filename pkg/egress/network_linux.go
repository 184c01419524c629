package egress

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Network is a sandbox's network namespace. It has a loopback interface and nothing else.
type Network struct {
	namespace *os.File
	proxy     *proxy
	stop      context.CancelFunc

	mu   sync.Mutex
	lent []netip.AddrPort // where allowed ports of the host's loopback appear
}

// Enter moves the calling thread into a new network namespace that enforces policy.
// The thread must be locked to its goroutine, and never unlocked.
func Enter(policy Policy, log *slog.Logger) (*Network, error) {
	proxy, err := newProxy(policy, log)
	if err != nil {
		return nil, err
	}
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return nil, fmt.Errorf("new network namespace: %w", err)
	}
	namespace, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	n := &Network{namespace: namespace, proxy: proxy, stop: stop}
	err = raiseLoopback()
	if err == nil && (policy.Public || policy.Fence != nil || len(policy.Registries) > 0) {
		err = n.serve(ctx)
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// serve opens its sockets here, in the namespace. Goroutines on other threads use them, and dial from the host.
func (n *Network) serve(ctx context.Context) error {
	if err := redirect(); err != nil {
		return err
	}
	dns, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 53})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = dns.Close() })
	names := newNames()
	names.resolves = n.proxy.resolves
	n.proxy.work.Go(func() { names.serve(dns) })

	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: proxyPort})
	if err != nil {
		return err
	}
	n.proxy.serve(ctx, listener, func(conn *net.TCPConn) (endpoint, error) {
		to, err := originalDestination(conn)
		return names.endpoint(to), err
	})
	if fence := n.proxy.policy.Fence; fence != nil {
		context.AfterFunc(ctx, fence.watch(func() { n.lendOpened(ctx, fence.Rules()) }))
	}
	for _, registry := range n.proxy.registries {
		if err := n.lend(ctx, registry); err != nil {
			return err
		}
	}
	return nil
}

// lendOpened lends the ports of the host's loopback that rules open. One stays lent when its rule goes, and
// then connections to it are denied.
func (n *Network) lendOpened(ctx context.Context, rules Rules) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, rule := range rules {
		to := endpoint{rule.name, rule.port}
		if rule.block.IsSingleIP() {
			to.host = rule.block.Addr().String()
		}
		if !onLoopback(to).IsValid() || ctx.Err() != nil {
			continue
		}
		if err := n.inside(func() error { return n.lend(ctx, to) }); err != nil {
			n.proxy.log.Warn("a server cannot be given a port of the host's loopback", "rule", rule.String(), "error", err)
		}
	}
}

// onLoopback is the address of a destination on the host's loopback, or the zero one.
func onLoopback(to endpoint) netip.AddrPort {
	addr, _ := netip.ParseAddr(to.host) // a name is not loopback
	if to.host == "localhost" {
		addr = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	if !addr.IsLoopback() {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(addr, to.port)
}

// lend listens on the sandbox's loopback for a destination, if that is on the host's. It runs in the namespace.
func (n *Network) lend(ctx context.Context, to endpoint) error {
	at := onLoopback(to)
	if !at.IsValid() || slices.Contains(n.lent, at) {
		return nil
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
	if err != nil {
		return err
	}
	n.lent = append(n.lent, at)
	n.proxy.serve(ctx, listener, func(*net.TCPConn) (endpoint, error) {
		// The rule that lent it may have given way to one that spells it otherwise.
		if fence := n.proxy.policy.Fence; fence != nil {
			if named := (endpoint{"localhost", to.port}); onLoopback(named) == at && fence.Rules().opens(named) {
				return named, nil
			}
			return endpoint{at.Addr().String(), to.port}, nil
		}
		return to, nil
	})
	return nil
}

// Dial connects from inside the namespace. It takes no name: a lookup would move the work to other threads.
func (n *Network) Dial(ctx context.Context, to netip.AddrPort) (conn net.Conn, err error) {
	err = n.inside(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", to.String())
		return err
	})
	return conn, err
}

// Ports lists the TCP ports that the sandbox listens on, in order.
func (n *Network) Ports() (ports []int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	_ = n.inside(func() error { // a namespace that has closed has none
		proc, err := procfs.NewFS("/proc/thread-self")
		if err != nil {
			return err
		}
		v4, _ := proc.NetTCP()  //nolint:staticcheck // netlink would need a kernel module
		v6, _ := proc.NetTCP6() //nolint:staticcheck // likewise; and the kernel may lack IPv6
		for _, socket := range append(v4, v6...) {
			lent := slices.ContainsFunc(n.lent, func(at netip.AddrPort) bool { return uint64(at.Port()) == socket.LocalPort })
			if socket.St == unix.BPF_TCP_LISTEN && socket.LocalPort != proxyPort && !lent {
				ports = append(ports, int(socket.LocalPort))
			}
		}
		return nil
	})
	slices.Sort(ports)
	return slices.Compact(ports)
}

func (n *Network) inside(f func() error) error {
	done := make(chan error)
	OnSpareThread(func() {
		err := control(n.namespace, func(fd int) error { return unix.Setns(fd, unix.CLONE_NEWNET) })
		if err == nil {
			err = f()
		}
		done <- err
	})
	return <-done
}

// Denied lists the latest destinations that were refused, as host:port, or as a name if its lookup was.
func (n *Network) Denied() []string {
	n.proxy.mu.Lock()
	defer n.proxy.mu.Unlock()
	return slices.Clone(n.proxy.denied)
}

// Close ends every proxied connection and releases the namespace.
func (n *Network) Close() {
	n.mu.Lock() // so that no port is lent from now on
	n.stop()
	n.mu.Unlock()
	n.proxy.work.Wait()
	_ = n.namespace.Close()
}

// OnSpareThread starts f on a thread that ends with it, so that f may change the thread's namespaces.
func OnSpareThread(f func()) {
	locked := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			close(locked)
			f()
			return
		}
		// The main thread cannot end, and /proc/self shows its namespaces. Occupy it while another is picked.
		OnSpareThread(f)
		runtime.UnlockOSThread()
		close(locked)
	}()
	<-locked
}

func control(conn syscall.Conn, f func(fd int) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = f(int(fd)) }); closed != nil {
		return closed
	}
	return err
}
